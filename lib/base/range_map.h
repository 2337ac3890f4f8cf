/*
 * A sorted set of address ranges that do not overlap, each with data of the caller's. A zeroed map
 * is empty.
 *
 * Copying a map takes constant time, and changing a copy takes logarithmic time and memory,
 * because copies share the nodes that they have in common. That keeps a fork cheap, however large
 * the parent is.
 */
#pragma once

#include "base/util.h"

/* Every entry starts with these two members. */
struct range {
	uint64_t start, end;
};

/* Describes the entries of a map. All calls on a map and its copies must pass the same type. */
struct range_type {
	size_t size;
	void (*hold)(void *entry); /* is called for each copy of an entry that the map makes */
	void (*drop)(void *entry); /* and for each that it discards */
	/* If set, is called before an entry loses the first `size` bytes of its range. */
	void (*skip)(void *entry, uint64_t size);
};

struct range_map {
	struct range_node *root;
};

struct range_map range_map_copy(const struct range_map *map);
void range_map_release(struct range_map *map, const struct range_type *type);

/*
 * Removes whatever lies in the range, trimming the entries that reach outside it. Then stores a
 * copy of `entry` with that range, unless `entry` is NULL.
 */
void range_map_set(struct range_map *map, const struct range_type *type, struct range range,
		   const void *entry);

/* These two return NULL if there is no such entry. A result lasts until the map changes. */

/* The entry that contains the address. */
const void *range_map_find(const struct range_map *map, uint64_t address);
/* The entry that contains the address, or else the next one above it. */
const void *range_map_find_from(const struct range_map *map, uint64_t address);
