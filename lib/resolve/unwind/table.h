/*
 * The unwind rules of one binary. Each is a row of its CFI, with what the machine code there adds,
 * in a compact form. A table is for one thread at a time, but the rules that it has returned can be
 * shared.
 */
#pragma once

#include "base/intern.h"
#include "resolve/unwind/cfi.h"

struct unwind_table;

/*
 * Returns the CFI of .debug_frame for the table to own, or NULL. It is called at most once, for the
 * first address that .eh_frame does not cover.
 */
typedef struct cfi *debug_frame_opener(void *context);

/* The file must outlive the table. `open` may be NULL. */
struct unwind_table *unwind_table_create(const struct elf_file *file, debug_frame_opener *open,
					 void *context);
void unwind_table_destroy(struct unwind_table *table);

/* The start of the function that holds a linked address, or 0. Stripping does not remove this. */
uint64_t unwind_table_function_start(const struct unwind_table *table, uint64_t address);
/* The start of the first function after it. UINT64_MAX if there is none, or if `table` is NULL. */
uint64_t unwind_table_next_function(const struct unwind_table *table, uint64_t address);

/*
 * The rule at an offset in the file. It is never NULL, and lasts as long as the table. Each call
 * works it out anew, so callers keep it.
 */
const struct unwind_rule *unwind_table_rule(struct unwind_table *table,
					    const struct unwind_target *target, uint64_t offset);

/*
 * The same if .eh_frame covers the offset, and otherwise NULL. Any thread may call this at any
 * time. The result lasts as long as both the table and `storage`.
 */
const struct unwind_rule *unwind_table_eh_frame_rule(const struct unwind_table *table,
						     struct strings *storage,
						     const struct unwind_target *target,
						     uint64_t offset);

/* The rule for code that is in no binary. Equal rules share their bytes in `storage`. */
const struct unwind_rule *unwind_rule_of_row(struct strings *storage,
					     const struct unwind_target *target,
					     const struct cfi_row *row);
