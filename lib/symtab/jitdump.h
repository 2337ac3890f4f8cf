/*
 * Parses a jitdump, as Linux's tools/perf/Documentation/jitdump-specification.txt describes it.
 *
 * Records have no checksums, and a wrong size would lose all that follows. So the bytes that a
 * record claims are also searched for the start of a record that loads code, and after damage the
 * parser goes on from there.
 */
#pragma once

#include "base/cursor.h"
#include "symtab/code_names.h"

struct jitdump;

struct jitdump *jitdump_create(void);
void jitdump_destroy(struct jitdump *dump);

/* Parses what it can. The bytes that it leaves are to be offered again, with those that follow. */
void jitdump_parse(struct jitdump *dump, struct cursor *in, code_name_taker *take, void *context);

/* Whether any part has been passed over as damaged. */
bool jitdump_is_damaged(const struct jitdump *dump);
/* Whether a record is cut short, if the file ends with the `left` bytes that were not parsed. */
bool jitdump_is_truncated(const struct jitdump *dump, size_t left);
