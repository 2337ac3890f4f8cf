/*
 * One build of a program or library, and the files that describe it: the one that ran, and its
 * debug files. Each file is looked for and read only when something needs it.
 */
#pragma once

#include "machine/space.h"
#include "os/jobs.h"
#include "resolve/find/finder.h"
#include "resolve/symbol_index.h"

struct binary;
struct debug_info;
struct go_table;

/* `path` is the recorded one. The finder must outlive the binary. */
struct binary *binary_create(struct finder *finder, const char *path, const struct build_id *id);
void binary_destroy(struct binary *binary);

/* Takes over a file that is known to be of this build. */
void binary_add_file(struct binary *binary, struct elf_file *file);

/* It comes from a file if there is one, and may then be longer than the recorded id. */
const struct build_id *binary_build_id(const struct binary *binary);

/* Any file that gives the layout of its segments. NULL if there is none at all. */
const struct elf_file *binary_layout(struct binary *binary);
/* A layout from a debug file has guessed offsets. This corrects them by a process's mappings. */
void binary_fit_layout(struct binary *binary, const struct space *space,
		       const struct module *module);

/* Whether one of its files has been overwritten, so that it is of no more use. This is cheap. */
bool binary_has_changed(struct binary *binary);

/* The file that ran. NULL if only debug files were found. */
const struct elf_file *binary_code(struct binary *binary);
/* The first call passes its pool to symbol_index_create(). */
struct symbol_index *binary_symbols(struct binary *binary, struct job_pool *pool);
/* NULL if there is no DWARF. The first call passes its arguments to debug_info_create(). */
struct debug_info *binary_debug_info(struct binary *binary, struct job_pool *pool, bool with_lines);
/* NULL unless the file that ran has been found, and is written in Go. */
const struct go_table *binary_go_table(struct binary *binary);
/* NULL if the file that ran was not found. */
struct unwind_table *binary_unwind_table(struct binary *binary);
/* The start of the function that holds a linked address, from the CFI. 0 if it is unknown. */
uint64_t binary_function_start(struct binary *binary, uint64_t address);
