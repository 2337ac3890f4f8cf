/*
 * One unit's table of source lines, for DWARF 2 to 5.
 *
 * libdw's own sorts all the rows of a unit together, which mixes those of functions that the linker
 * discarded into live code, and it takes most of the time of --srcline.
 */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"

struct line_sections {
	struct bytes line, line_str, str;
	bool swap;
	uint64_t first_code; /* a sequence that starts below this address was discarded */
};

struct line_file {
	const char *name;
	uint64_t directory;
	const char *path; /* once asked for */
};

struct line_encoding {
	uint8_t instruction_size, range, first_special;
	int8_t base;
	struct bytes operand_counts;
};

struct line_sequence {
	uint64_t start, end;
	uint32_t first_mark, mark_count;
};

struct line_row {
	uint64_t address;
	uint32_t file, line;
};

/* A row from which the program can be run on. Keeping every row would take megabytes. */
struct line_mark {
	struct line_row row;
	const uint8_t *rest;
};

struct line_table {
	const char *unit_directory;
	string_vec directories;
	VEC(struct line_file) files;
	struct arena paths;

	struct cursor program;
	uint64_t first_code;
	bool is_indexed;
	struct line_encoding encoding;
	VEC(struct line_sequence) sequences;
	VEC(struct line_mark) marks;
};

/* Reads the names of the files. A table that is damaged ends up short or empty. */
void line_table_init(struct line_table *table, const struct line_sections *sections,
		     uint64_t offset, const char *unit_directory);
void line_table_release(struct line_table *table);

/* NULL for a number that names no file. The path lasts as long as the table. */
const char *line_table_path(struct line_table *table, uint64_t file);

/* False if no row covers the address. */
bool line_table_find(struct line_table *table, uint64_t address, struct line_row *row);
