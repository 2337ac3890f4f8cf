/* Names for generated code, from the files that a JIT compiler left on this machine. */
#pragma once

#include "machine/machine.h"
#include "resolve/unnamed_reason.h"

/* A zeroed one needs only its machine. */
struct generated_code {
	struct machine *machine;
	struct map sources;  /* by a program's serial, and whether the file is a jitdump */
	size_t sources_kept; /* by the last sweep for programs that have ended */
};

void generated_code_release(struct generated_code *code);

/*
 * The name that a site in a MODULE_JIT had at a time in the stream. It lasts until the next call.
 * If the result is NULL, `reason` says why.
 */
const struct code_name *generated_code_find(struct generated_code *code, const struct site *site,
					    uint64_t time, enum unnamed_reason *reason);
