#include "base/intern.h"

void strings_release(struct strings *strings)
{
	vec_release(&strings->list);
	map_release(&strings->ids);
	arena_release(&strings->copies);
}

/* Texts with the same hash are told apart by `rank`, the order in which they came. */
static uint32_t find(const struct strings *strings, struct bytes text, uint64_t hash,
		     uint64_t *rank)
{
	for (*rank = 0;; ++*rank) {
		uint32_t id = map_get(&strings->ids, hash, *rank);

		if (!id || bytes_equal(strings_bytes(strings, id), text))
			return id;
	}
}

uint32_t strings_find(const struct strings *strings, struct bytes text)
{
	uint64_t rank;

	return find(strings, text, hash_bytes(text), &rank);
}

uint32_t strings_add(struct strings *strings, struct bytes text)
{
	uint64_t hash = hash_bytes(text), rank;
	uint32_t id = find(strings, text, hash, &rank);

	if (id || !text.size)
		return id;
	vec_push(&strings->list, bytes_of(arena_copy(&strings->copies, text), text.size));
	map_put(&strings->ids, hash, rank, strings->list.count);
	return strings->list.count;
}
