#include "cache.h"

enum { CACHE_SIZE_MAX = 16 * MIB };

void cache_release(struct cache *cache)
{
	buffer_release(&cache->bytes);
	vec_release(&cache->pieces);
}

void cache_clear(struct cache *cache)
{
	cache->bytes.size = cache->pieces.count = 0;
}

struct buffer *cache_begin(struct cache *cache)
{
	if (cache->bytes.size > CACHE_SIZE_MAX)
		cache_clear(cache);
	cache->start = cache->bytes.size;
	return &cache->bytes;
}

const struct piece *cache_end(struct cache *cache, uint32_t id, bool ends_chain)
{
	struct piece *piece = vec_slot(&cache->pieces, id);

	*piece = (struct piece){ cache->start, cache->bytes.size - cache->start, true, ends_chain };
	buffer_room(&cache->bytes, CACHE_SHORT_PIECE);
	return piece;
}
