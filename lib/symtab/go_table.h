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

/* Code in which a function's frame keeps one size. It starts where the one before it ends. */
struct go_stretch {
	uint64_t end;
	uint32_t frame_size;
};

struct go_frame_sizes {
	uint64_t start, end;		  /* of the function */
	bool is_root;			  /* it has no caller */
	VEC(struct go_stretch) stretches; /* for the caller to release */
};

uint64_t go_table_function_count(const struct go_table *table);

/* Replaces `sizes` with those of the function at an index. False if the table has none for it. */
bool go_table_read_frame_sizes(const struct go_table *table, uint64_t index,
			       struct go_frame_sizes *sizes);
