/* A sorted table of symbols, as read from an ELF file. */
#pragma once

#include "base/vec.h"

struct table_symbol {
	uint64_t start, end;
	const char *name; /* as the linker has it */
	uint8_t binding;  /* STB_LOCAL, STB_GLOBAL or STB_WEAK */
	bool is_unsized;  /* it has no size of its own, and `end` only bounds it */
	bool is_plt;	  /* a stub that jumps to `name` */
	bool is_code;
	bool is_indirect; /* an IFUNC: the code that picks which function is meant */
};

struct symbol_table {
	VEC(struct table_symbol) symbols;
};

void symbol_table_release(struct symbol_table *table);

/* Sorts the table, and ends each unsized symbol where the next one starts. */
void symbol_table_finish(struct symbol_table *table);

/* The symbols that start at one address and may hold another. They are in the order added. */
struct aliases {
	const struct table_symbol *symbols;
	size_t count;
};

/* The result is empty, or at least one of its symbols holds the address. */
struct aliases symbol_table_find(const struct symbol_table *table, uint64_t address);

/* This many smaller symbols may lie inside the one that holds an address. */
enum { SYMBOL_NESTING_MAX = 16 };

/*
 * The same for one part of a larger table. It counts down `tries` for each start that it passes,
 * and if any are left, the search can go on in the part before.
 */
struct aliases symbol_table_search(const struct symbol_table *table, uint64_t address, int *tries);

/* Does what symbol_table_find() does, in symbols of any form. */
typedef struct aliases symbol_finder(void *context, uint64_t address);

/* The kernel has a name for the padding before each function, and another with kCFI. */
bool names_kernel_padding(const char *name);

/* Where the kernel takes an interrupt or an exception. Nothing calls these. */
bool names_interrupt_entry(const char *name);

/*
 * Finds a frame of a call chain. A return address belongs to the call before it, unless
 * there is no code there: an interrupt or a signal can "return" to the start of a function.
 */
struct aliases find_frame_symbol(symbol_finder *find, void *context, uint64_t address,
				 bool is_return);

const struct table_symbol *symbol_table_find_name(const struct symbol_table *table,
						  const char *name);
