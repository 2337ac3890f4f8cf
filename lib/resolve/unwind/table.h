/*
 * The unwind rules of one binary. libdw finds and interprets its CFI. The result is reduced to a
 * compact rule, and kept by offset for every process that maps the binary. A table is for one
 * thread at a time, but the rules that it has returned can be shared.
 */
#pragma once

#include "resolve/unwind/rule.h"
#include "symtab/elf.h"

struct unwind_table;

/*
 * Returns DWARF that has a .debug_frame, or NULL. It is called at most once, for the first address
 * that .eh_frame does not cover.
 */
typedef Dwarf *debug_frame_opener(void *context);

/* The file must outlive the table. `open` may be NULL. */
struct unwind_table *unwind_table_create(const struct elf_file *file, debug_frame_opener *open,
					 void *context);
void unwind_table_destroy(struct unwind_table *table);

/* The rule at an offset in the file. It is never NULL, and lasts as long as the table. */
const struct unwind_rule *unwind_table_rule(struct unwind_table *table,
					    const struct unwind_target *target, uint64_t offset);
