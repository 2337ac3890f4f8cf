/*
 * Finds a binary's symbols by address. A compiler has hundreds of thousands, and a profile needs a
 * few thousand. So one pass divides them among *slices* of the address space, at a cost of four
 * bytes each, and only the slices that a look-up needs are made into sorted tables.
 */
#pragma once

#include "os/jobs.h"
#include "resolve/unwind/table.h"
#include "symtab/elf_symbols.h"

/* The index takes over the sections and `others`. The rest must outlive it. */
struct symbol_sources {
	struct symbol_section *symtab, *dynsym; /* either may be NULL */
	struct symbol_table others;		/* in any order */
	const struct elf_file *layout;		/* any file of the binary, or NULL */

	/* These are NULL if the file that ran is missing. They give PLT stubs, and sizes. */
	const struct elf_file *code;
	const struct unwind_table *cfi;
};

struct symbol_index;

/* If the symbols are many, the pass is a job of the pool. */
struct symbol_index *symbol_index_create(struct symbol_sources sources, struct job_pool *pool);
void symbol_index_destroy(struct symbol_index *index);

/* Whether a look-up would have to wait for that job. */
bool symbol_index_is_loading(const struct symbol_index *index);

/* As find_frame_symbol() finds it. The result lasts as long as the index. */
struct aliases symbol_index_find(struct symbol_index *index, uint64_t address, bool is_return);

/* Sorts all the symbols, which is slow. */
const struct symbol_table *symbol_index_table(struct symbol_index *index);
