#include "cache.h"

enum { CACHE_SIZE_MAX = 16 * MIB, LARGE_CACHE = MIB / 4 };

void cache_release(struct cache *cache)
{
	buffer_release(&cache->bytes);
	id_table_release(&cache->pieces);
}

void cache_clear(struct cache *cache)
{
	cache->bytes.size = 0;
	id_table_clear(&cache->pieces);
}

struct buffer *cache_begin(struct cache *cache)
{
	if (cache->bytes.size > CACHE_SIZE_MAX || id_table_is_empty(&cache->pieces, cache->catalog))
		cache_clear(cache);
	/* Growing by steps would copy the bytes each time, and touch twice the memory. */
	if (cache->bytes.size > LARGE_CACHE && cache->bytes.capacity < CACHE_SIZE_MAX)
		buffer_reserve_large(&cache->bytes, CACHE_SIZE_MAX);
	cache->start = cache->bytes.size;
	return &cache->bytes;
}

const struct piece *cache_end(struct cache *cache, uint32_t id, bool ends_chain)
{
	struct piece *piece = id_table_slot(&cache->pieces, cache->catalog, id);

	*piece = (struct piece){ .offset = cache->start,
				 .size = cache->bytes.size - cache->start,
				 .is_made = true,
				 .ends_chain = ends_chain };
	buffer_room(&cache->bytes, CACHE_SHORT_PIECE);
	return piece;
}
