/* Names for generated code, from the files that a JIT compiler left on this machine. */
#pragma once

#include "machine/machine.h"
#include "resolve/unnamed_reason.h"

struct generated_code {
	struct machine *machine;
	struct map processes; /* by host and pid */
};

void generated_code_release(struct generated_code *code);

/* The name that an address of a MODULE_JIT had at a time in the stream. If NULL, `reason` says why.
 */
const struct code_name *generated_code_find(struct generated_code *code,
					    const struct module *module, uint64_t address,
					    uint64_t time, enum unnamed_reason *reason);
