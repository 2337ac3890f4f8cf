/*
 * Output that has been made once for an id of the catalog, and is copied from then on:
 *
 *	const struct piece *piece = cache_find(cache, id);
 *	if (!piece) {
 *		... add to cache_begin(cache) ...
 *		piece = cache_end(cache, id, false);
 *	}
 *	cache_copy(cache, piece, out);
 *
 * A piece lasts until the next cache_begin(). A zeroed cache is empty.
 */
#pragma once

#include "base/buffer.h"

struct piece {
	uint32_t offset;
	uint32_t size : 30;
	uint32_t is_made : 1;
	uint32_t ends_chain : 1;
};

struct cache {
	struct buffer bytes;
	VEC(struct piece) pieces;
	size_t start; /* of the piece being made */
};

void cache_release(struct cache *cache);
void cache_clear(struct cache *cache);

static inline const struct piece *cache_find(const struct cache *cache, uint32_t id)
{
	return LIKELY(id < cache->pieces.count && cache->pieces.items[id].is_made)
		       ? &cache->pieces.items[id]
		       : NULL;
}

struct buffer *cache_begin(struct cache *cache);
const struct piece *cache_end(struct cache *cache, uint32_t id, bool ends_chain);

static inline struct bytes cache_bytes(const struct cache *cache, const struct piece *piece)
{
	return bytes_of(cache->bytes.data + piece->offset, piece->size);
}

enum {
	CACHE_SHORT_PIECE = 64
}; /* this much can be read at any piece, whatever its size */

static inline void cache_copy(const struct cache *cache, const struct piece *piece,
			      struct buffer *out)
{
	const char *from = cache->bytes.data + piece->offset;
	size_t size = piece->size;
	char *to = buffer_room(out, size + CACHE_SHORT_PIECE);

	if (size <= CACHE_SHORT_PIECE) /* a copy of a fixed size needs no call */
		memcpy(to, from, CACHE_SHORT_PIECE);
	else
		memcpy(to, from, size);
	out->size += size;
}
