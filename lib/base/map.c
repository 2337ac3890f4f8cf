#include "base/map.h"

void map_release(struct map *map)
{
	free(map->entries);
	*map = (struct map){};
}

void map_clear(struct map *map)
{
	if (map->count)
		memset(map->entries, 0, map->capacity * sizeof(*map->entries));
	map->count = 0;
}

uint64_t hash_bytes(struct bytes bytes)
{
	uint64_t hash = bytes.size, last = 0;
	size_t i = 0;

	for (; i + 16 <= bytes.size; i += 16)
		hash = hash_pair(load_u64(bytes.data + i), load_u64(bytes.data + i + 8) + hash);
	if (i + 8 <= bytes.size) {
		hash = hash_pair(load_u64(bytes.data + i), hash);
		i += 8;
	}
	for (; i < bytes.size; i++)
		last = last << 8 | bytes.data[i];
	return hash_pair(last, hash);
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->capacity = MAX(old.capacity * 2, 16);
	map->entries = xcalloc(map->capacity, sizeof(*map->entries));
	for (struct map_entry *entry = NULL; (entry = map_next(&old, entry));)
		*map_probe(map, entry->a, entry->b) = *entry;
	free(old.entries);
}

void map_put(struct map *map, uint64_t a, uint64_t b, uint64_t value)
{
	if (map->count >= map->capacity / 4 * 3)
		grow(map);
	struct map_entry *entry = map_probe(map, a, b);

	map->count += !entry->value;
	*entry = (struct map_entry){ a, b, { value } };
}

void map_remove(struct map *map, uint64_t a, uint64_t b)
{
	if (!map_get(map, a, b))
		return;
	size_t mask = map->capacity - 1, hole = map_probe(map, a, b) - map->entries;

	/* Entries that had probed past the hole move into it, so that no search stops short. */
	for (size_t i = (hole + 1) & mask; map->entries[i].value; i = (i + 1) & mask) {
		size_t home = hash_pair(map->entries[i].a, map->entries[i].b);

		if (((i - home) & mask) >= ((i - hole) & mask)) {
			map->entries[hole] = map->entries[i];
			hole = i;
		}
	}
	map->entries[hole].value = 0;
	map->count--;
}

struct map_entry *map_next(const struct map *map, struct map_entry *previous)
{
	for (size_t i = previous ? previous - map->entries + 1 : 0; i < map->capacity; i++)
		if (map->entries[i].value)
			return &map->entries[i];
	return NULL;
}
