/*
 * The unwind rules of one binary. libdw finds and replays the call frame information; what it
 * yields is cut down to a compact rule, and kept by address for every process that maps the binary.
 */
#pragma once

#include "resolve/unwind/rule.h"
#include "symtab/elf.h"

struct unwind_table;

/* Is called at most once, when .eh_frame first fails. Gives DWARF with a .debug_frame, or NULL. */
typedef Dwarf *debug_frame_opener(void *context);

/* The file outlives the table. */
struct unwind_table *unwind_table_create(const struct elf_file *file, debug_frame_opener *open,
					 void *context);
void unwind_table_destroy(struct unwind_table *table);

/* The rule at an offset in the file. It lasts as long as the table. */
const struct unwind_rule *unwind_table_rule(struct unwind_table *table,
					    const struct unwind_target *target, uint64_t offset);

extern const struct unwind_rule missing_rule;
