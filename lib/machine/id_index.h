/*
 * Finds the id of an entry in a table such as the catalog's. It is a hash table of nothing but ids,
 * because a look-up costs what its misses in the CPU's cache cost, and the keys are in the entries
 * already. A zeroed one is empty.
 */
#pragma once

#include "base/vec.h"

struct id_index {
	/* Their number is a power of two. Above the bits of its id, a slot has some of its hash. */
	u32_vec slots;
};

/* Describes a table. Give these functions a constant, so that its calls are inlined. */
struct id_keys {
	uint64_t (*hash)(const void *owner, const void *entry);
	bool (*are_equal)(const void *owner, const void *a, const void *b);
	const void *(*entry)(const void *owner, uint32_t id);
};

static inline void id_index_release(struct id_index *index)
{
	vec_release(&index->slots);
}

/* Leaves it without room. */
static inline void id_index_clear(struct id_index *index)
{
	index->slots.count = 0;
}

/*
 * The id of an entry that equals this one. If there is none, the result is `new_id`, which the
 * caller is to give the entry. The index has room for that id.
 */
static ALWAYS_INLINE uint32_t id_index_find_or_add(struct id_index *index, struct id_keys keys,
						   const void *owner, const void *entry,
						   uint32_t new_id)
{
	uint64_t hash = keys.hash(owner, entry);
	uint32_t mask = index->slots.count - 1, tag = hash >> 32 & ~mask;

	for (size_t i = hash;; i++) {
		uint32_t *slot = &index->slots.items[i & mask], id = *slot ^ tag;

		if (!*slot) {
			*slot = tag | new_id;
			return new_id;
		}
		if (id <= mask && keys.are_equal(owner, keys.entry(owner, id), entry))
			return id;
	}
}

static inline bool id_index_has_room(const struct id_index *index, uint32_t end)
{
	return LIKELY(end < index->slots.count / 4 * 3);
}

/* Makes room, and indexes a table that has the ids from 1 up to `end`. */
static ALWAYS_INLINE void id_index_rebuild(struct id_index *index, struct id_keys keys,
					   const void *owner, uint32_t end)
{
	size_t count = 16;

	while (end >= count / 4 * 3)
		count *= 2;
	index->slots.count = 0;
	vec_slot(&index->slots, count - 1);
	for (uint32_t id = 1; id < end; id++)
		id_index_find_or_add(index, keys, owner, keys.entry(owner, id), id);
}
