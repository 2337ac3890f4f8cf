/*
 * The kernel's symbols, from /proc/kallsyms or a copy of it. There are a hundred thousand, of which
 * a recording needs a few, so the list is compact, and holds no pointers: kallsyms_cache.h maps it.
 */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "symtab/table.h"

#define PROC_KALLSYMS "/proc/kallsyms"

struct kallsyms_entry {
	uint64_t start;
	uint32_t name; /* an offset in `names` */
	uint8_t binding;
	bool is_code, is_in_module;
	bool is_unusable; /* it only ends the symbol before it, because the list was truncated */
};

/* A zeroed one is empty. */
struct kallsyms {
	VEC(struct kallsyms_entry) entries; /* by address */
	struct buffer names;
	struct bytes mapping; /* the cache file, if that is what holds the two */
	/*
	 * A symbol has no size, and ends where the next one starts. A copy of the list may lack
	 * lines, so there a symbol that would be implausibly large names only its first bytes.
	 */
	bool is_copy;
};

void kallsyms_release(struct kallsyms *symbols);

/* Fills an empty list. Lines that name no symbol are skipped. */
void kallsyms_parse(struct kallsyms *symbols, struct bytes text);

/*
 * The same from a file. False if it cannot be read to its end. The list stays empty if the kernel
 * hides the addresses from this user. The kernel takes some 35 ms to list its symbols, so another
 * thread may give up on them by setting `stop`, if there is one.
 */
bool kallsyms_load(struct kallsyms *symbols, const char *path, const atomic_bool *stop);

/* As find_frame_symbol() finds it. The name lasts as long as the list. */
bool kallsyms_find(const struct kallsyms *symbols, uint64_t address, bool is_return,
		   struct table_symbol *found);

/* 0 if there is no such symbol. */
uint64_t kallsyms_address_of(const struct kallsyms *symbols, const char *name);
