/*
 * The table by which Go's runtime names its own stacks, .gopclntab. It stays in a stripped binary,
 * and has functions, lines, inlined calls and the size of each frame. This reads the layouts of
 * Go 1.18 and later. Addresses are linked ones, and strings last as long as the file.
 */
#pragma once

#include "symtab/elf.h"
#include "symtab/table.h"

struct go_table;

/* NULL unless the file has a table that can be read. The file must outlive the result. */
struct go_table *go_table_create(const struct elf_file *file);
void go_table_destroy(struct go_table *table);

/* The caller then finishes the symbol table. */
void go_table_add_symbols(const struct go_table *table, struct symbol_table *symbols);

/* A function, and a line within it. */
struct go_frame {
	const char *name, *path; /* "" if unknown */
	uint32_t line, function_line;
	uint64_t call; /* if it was inlined: an address that stands for its call; otherwise 0 */
};

/* The innermost function at an address. False if the table has none there. */
bool go_table_find(const struct go_table *table, uint64_t address, struct go_frame *frame);

/* Fills an empty buffer with the sizes of the frames, as a .debug_frame. For x86-64 and arm64. */
void go_table_add_debug_frame(const struct go_table *table, struct buffer *out);
