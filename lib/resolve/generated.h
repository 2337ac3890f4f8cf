/* Names for generated code, from the files that a JIT compiler left on this machine. */
#pragma once

#include "machine/machine.h"
#include "resolve/unnamed_reason.h"

struct generated_code;

/* The machine outlives the result. */
struct generated_code *generated_code_create(struct machine *machine);
void generated_code_destroy(struct generated_code *code);

/* Frees the names that have been read. They are read again when they are needed. */
void generated_code_clear(struct generated_code *code);

/*
 * The name that a site in a MODULE_JIT had at a time in the stream. It lasts until the next call.
 * If the result is NULL, `reason` says why.
 */
const struct code_name *generated_code_find(struct generated_code *code, const struct site *site,
					    uint64_t time, enum unnamed_reason *reason);
