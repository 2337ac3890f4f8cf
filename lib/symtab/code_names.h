/*
 * Names for ranges of code that arrive one at a time, and whose addresses may be reused: those of a
 * JIT compiler, and the kernel symbols that a recording brings along. A zeroed log is empty.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"

struct code_name {
	uint64_t start, end;
	uint64_t time; /* from when it holds; 0 if unknown */
	const char *name;
	uint8_t binding;
};

struct code_names {
	struct arena storage;
	struct map buckets; /* by size class and address: a list, newest first */
	uint32_t classes;   /* a bit for each size class in use */
	uint64_t count;
};

void code_names_release(struct code_names *names);

/* Copies the entry and its name. */
void code_names_add(struct code_names *names, const struct code_name *entry);

/*
 * The name that an address had at `time`, or NULL. Where entries without times disagree, nobody can
 * know: that gives NULL too, and sets `is_ambiguous`, if given. Results last as long as the log.
 */
const struct code_name *code_names_find(const struct code_names *names, uint64_t address,
					uint64_t time, bool *is_ambiguous);
