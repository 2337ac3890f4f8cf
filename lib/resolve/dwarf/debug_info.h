/*
 * Source lines and inlined functions, from DWARF. It is indexed in three steps, each when an
 * address first needs it: the ranges of all units, the functions of one unit, and the calls that
 * were inlined into one function or call. libdw's own look-ups walk a whole unit every time.
 */
#pragma once

#include <elfutils/libdw.h>

#include "os/jobs.h"
#include "resolve/find/finder.h"

struct debug_info;

/*
 * Inflating and indexing are jobs of the pool. The arguments outlive the result. If the DWARF
 * cannot be read, the first look-up gives a notice, and none finds anything. Only `with_lines`
 * may a query ask for lines.
 */
struct debug_info *debug_info_create(struct elf_file *file, const char *recorded_path,
				     struct finder *finder, struct job_pool *pool, bool with_lines);
void debug_info_destroy(struct debug_info *info);

/* A kernel module has no addresses. This gives one for a place in a function, or else 0. */
uint64_t debug_info_module_address(struct debug_info *info, const char *function, uint64_t within);

/* Finds the DW_TAG_subprogram whose code holds an address. */
bool debug_info_function(struct debug_info *info, uint64_t address, Dwarf_Die *die);

/* A function and a line within it. The strings last as long as the debug_info, and may be NULL. */
struct source_frame {
	const char *name; /* mangled; none for the last frame, which the symbol table names */
	const char *path;
	uint32_t line;
	uint32_t function_line; /* Go's compiler needs this in a profile; 0 for other languages */
};

typedef VEC(struct source_frame) source_frames;

struct source_query {
	uint64_t address;
	bool inlines, lines;
};

/* Announces a debug_info_find(), to start its jobs. Returns whether it has nothing to wait for. */
bool debug_info_prepare(struct debug_info *info, struct source_query query);

/*
 * Replaces `out` with the inlined functions at an address, innermost first, and last the function
 * that holds them. Without `inlines` that is the only one, and has the innermost line.
 */
void debug_info_find(struct debug_info *info, struct source_query query, source_frames *out);
