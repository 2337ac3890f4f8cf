/* Source lines and inlined functions for a Go binary that has no DWARF. */
#pragma once

#include "resolve/dwarf/debug_info.h"
#include "symtab/go_table.h"

/* Answers as debug_info_find() does. */
void go_source_find(const struct go_table *table, struct source_query query, source_frames *out);
