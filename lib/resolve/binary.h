/*
 * One build of a program or library, and the files that say something about it: the one that ran,
 * and its debug files. Each is looked for, and read, only when something needs it.
 */
#pragma once

#include "machine/space.h"
#include "resolve/dwarf/file.h"
#include "resolve/find/finder.h"
#include "symtab/table.h"

struct debug_info;
struct unwind_table;

struct binary {
	char *path; /* as recorded */
	struct build_id build_id;
	struct finder *finder;

	VEC(struct elf_file *) files;
	/* The first of those to have each thing, or NULL. */
	struct elf_file *with_code, *with_symbols, *with_dwarf;
	bool searched_locally, asked_for_debug_file, asked_for_code;

	struct symbol_table symbols;
	struct debug_info *debug_info;
	bool has_read_symbols, has_read_debug_info;
	struct unwind_table *unwind_table;
	struct dwarf_file frames; /* .debug_frame, once the unwind table has asked for it */

	uint64_t next_check;
	bool is_fitted, has_changed;

	unsigned last_used; /* for its owner */
};

struct binary *binary_create(struct finder *finder, const char *path, const struct build_id *id);
void binary_destroy(struct binary *binary);

/* Takes over a file that is known to be of this build. */
void binary_add_file(struct binary *binary, struct elf_file *file);
/* A path_taker: takes a file if it has this build id. True once nothing is lacking. */
bool binary_offer(void *binary, const char *path);

/* Any file that gives the layout of its segments. NULL if there is none at all. */
const struct elf_file *binary_layout(struct binary *binary);
/* Tells where a process has its code, which the layout needs if that comes from a debug file. */
void binary_fit_layout(struct binary *binary, const struct space *space,
		       const struct module *module);

/* Whether one of its files has been overwritten, so that it is of no more use. Cheap. */
bool binary_has_changed(struct binary *binary);

/* NULL if only debug files can be had. */
const struct elf_file *binary_code(struct binary *binary);
const struct symbol_table *binary_symbols(struct binary *binary);
/* NULL if there is no DWARF that can be read. */
struct debug_info *binary_debug_info(struct binary *binary);
struct unwind_table *binary_unwind_table(struct binary *binary);
