/*
 * One unit's table of source lines, for DWARF 2 to 5.
 *
 * libdw's own sorts all the rows of a unit together, which mixes those of functions that the linker
 * discarded into live code, and it takes most of the time of --srcline.
 */
#pragma once

#include "base/util.h"

struct line_sections {
	struct bytes line, line_str, str;
	bool swap;	     /* the sections are big-endian */
	uint64_t first_code; /* a sequence that starts below this address was discarded */
};

struct line_row {
	uint64_t address;
	uint32_t file, line;
};

struct line_table;

/* Reads the names of the files. A table that is damaged ends up short or empty. */
struct line_table *line_table_create(const struct line_sections *sections, uint64_t offset,
				     const char *unit_directory);
void line_table_destroy(struct line_table *table);

/* NULL for a number that names no file. The path lasts as long as the table. */
const char *line_table_path(struct line_table *table, uint64_t file);

/* Runs the whole program once. Another thread may call line_table_path() meanwhile. */
void line_table_index(struct line_table *table);
/* For a table that is indexed. False if no row covers the address. */
bool line_table_find(const struct line_table *table, uint64_t address, struct line_row *row);
