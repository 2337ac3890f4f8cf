/*
 * Names for ranges of code that arrive one at a time: those of a JIT compiler, and the kernel
 * symbols that a recording brings along. A zeroed table is empty.
 *
 * A new name replaces the old ones at its addresses, so the table is only as large as the code.
 * The moment of that change is not always known. Until it has certainly passed, the addresses
 * that had another name are ambiguous, and have no name at all.
 */
#pragma once

#include "base/range_map.h"

/* The `known_by` of a name that could have appeared at any time. */
#define NEVER_KNOWN UINT64_MAX

/* A longer name is cut short. */
#define CODE_NAME_MAX (32 * KIB)

struct code_name {
	uint64_t start, end;
	uint64_t time;	  /* the earliest at which it can have appeared; 0 if unknown */
	const char *name; /* empty for code that is known to be there, but has no name */
	uint8_t binding;
	uint64_t known_by;    /* the latest at which it can have appeared; 0 if `time` is exact */
	struct bytes details; /* see code_details.h */
};

/* Is called with a name that lasts for the call. */
typedef void code_name_taker(void *context, const struct code_name *name);

/* A copy that owns its text and its details, all to be freed with free(). */
struct code_name *code_name_copy(const struct code_name *name);

struct code_names {
	struct range_map pieces;
	uint64_t settled_by; /* no address is ambiguous after this time, unless it always is */
};

void code_names_release(struct code_names *names);

static inline bool code_names_are_empty(const struct code_names *names)
{
	return !names->pieces.root;
}

/*
 * The names that a child inherits from a fork at `time`. What is ambiguous at that time stays so,
 * since the change may have come before or after the fork.
 */
struct code_names code_names_inherit(const struct code_names *names, uint64_t time);

/* Copies the entry and its name. Add entries in the order in which they appeared. */
void code_names_add(struct code_names *names, const struct code_name *entry);

void code_names_remove(struct code_names *names, uint64_t start, uint64_t end);

/*
 * The newest name of an address, if the address certainly had it at `time`, or else NULL. Sets
 * `is_ambiguous`, if given, to whether two names compete. The result lasts until the table changes.
 */
const struct code_name *code_names_find(const struct code_names *names, uint64_t address,
					uint64_t time, bool *is_ambiguous);

/* The lowest address from this one on that has a name, or UINT64_MAX. */
uint64_t code_names_next_address(const struct code_names *names, uint64_t address);

/* A range of addresses that has one name. That name's own range may be larger. */
struct code_piece {
	uint64_t start, end;
	const struct code_name *name;
	uint64_t ambiguous_until;
};

/* Walks the pieces upwards, starting from a zeroed one. False at their end. */
bool code_names_next_piece(const struct code_names *names, struct code_piece *piece);
