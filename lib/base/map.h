/*
 * A hash table from two integers to a non-zero integer, or to a pointer. A zeroed one is empty.
 * For keys that are text, get an id from intern.h first.
 */
#pragma once

#include "base/util.h"

struct map_entry {
	uint64_t a, b;
	union {
		uint64_t value; /* 0 in a free slot */
		void *pointer;
	};
};

struct map {
	struct map_entry *entries;
	size_t count, capacity;
};

void map_release(struct map *map);
/* Empties the map, and keeps its storage. */
void map_clear(struct map *map);

/* Mixes two integers into a hash whose bits are all good. */
static inline uint64_t hash_pair(uint64_t a, uint64_t b)
{
	__uint128_t product = (__uint128_t)(a ^ 0x9e3779b97f4a7c15) * (b ^ 0xd6e8feb86659fd93);

	return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

uint64_t hash_bytes(struct bytes bytes);

/* The slot that holds a key, or the free one where it would go. The map has storage. */
static inline struct map_entry *map_probe(const struct map *map, uint64_t a, uint64_t b)
{
	for (size_t i = hash_pair(a, b);; i++) {
		struct map_entry *entry = &map->entries[i & (map->capacity - 1)];

		if (!entry->value || (entry->a == a && entry->b == b))
			return entry;
	}
}

/* 0, or NULL, for a key that is absent. */
static inline uint64_t map_get(const struct map *map, uint64_t a, uint64_t b)
{
	return map->count ? map_probe(map, a, b)->value : 0;
}

static inline void *map_get_pointer(const struct map *map, uint64_t a, uint64_t b)
{
	return map->count ? map_probe(map, a, b)->pointer : NULL;
}

/* Adds or replaces. */
void map_put(struct map *map, uint64_t a, uint64_t b, uint64_t value);

static inline void map_put_pointer(struct map *map, uint64_t a, uint64_t b, const void *pointer)
{
	map_put(map, a, b, (uintptr_t)pointer);
}

void map_remove(struct map *map, uint64_t a, uint64_t b);

/* Walks the entries: `for (struct map_entry *e = NULL; (e = map_next(map, e));)`. */
struct map_entry *map_next(const struct map *map, struct map_entry *previous);
