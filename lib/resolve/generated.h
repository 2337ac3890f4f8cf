/* Names for generated code, from the files that a JIT compiler left on this machine. */
#pragma once

#include "base/report.h"
#include "machine/machine.h"
#include "resolve/unnamed_reason.h"

struct generated_code;

/* The arguments outlive the result. */
struct generated_code *generated_code_create(struct machine *machine, struct report *report);
void generated_code_destroy(struct generated_code *code);

/* Frees the names that have been read. They are read again when they are needed. */
void generated_code_clear(struct generated_code *code);

/*
 * Gives a site in a MODULE_JIT the symbol that it had at a time in the stream, if it has none, and
 * its line if it has SITE_LINED. The result, or NULL, is where they came from, and lasts until the
 * next call. If the site is left without a symbol, `reason` says why.
 */
const struct code_name *generated_code_describe(struct generated_code *code, struct site *site,
						uint64_t time, enum unnamed_reason *reason);

/*
 * A number other than 0. For as long as it stays the same, a site that was given a name would get
 * the same one at `time`, so the caller need not ask again.
 */
uint64_t generated_code_revision(struct generated_code *code, uint64_t time);
