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
 * A piece lasts until the next cache_begin(). A cache needs only its catalog to start with, and
 * empties itself when that is reset.
 */
#pragma once

#include "machine/id_table.h"

struct piece {
	uint32_t offset;
	uint32_t size : 30;
	uint32_t is_made : 1;
	uint32_t ends_chain : 1; /* for a location: --stop-bt ends the call chain with it */
};

struct cache {
	const struct catalog *catalog;
	struct buffer bytes;
	ID_TABLE(struct piece) pieces;
	size_t start; /* of the piece being made */
};

void cache_release(struct cache *cache);
void cache_clear(struct cache *cache);

static inline const struct piece *cache_find(const struct cache *cache, uint32_t id)
{
	return id_table_has(&cache->pieces, cache->catalog, id) &&
			       LIKELY(cache->pieces.items[id].is_made)
		       ? &cache->pieces.items[id]
		       : NULL;
}

struct buffer *cache_begin(struct cache *cache);
const struct piece *cache_end(struct cache *cache, uint32_t id, bool ends_chain);

static inline struct bytes cache_bytes(const struct cache *cache, const struct piece *piece)
{
	return bytes_of(cache->bytes.data + piece->offset, piece->size);
}

/* This many bytes can be read from the start of any piece, whatever its size. */
enum { CACHE_SHORT_PIECE = 128 };

static inline void copy_piece(char *to, const char *from, size_t size)
{
	if (size <= CACHE_SHORT_PIECE) /* a copy of a fixed size needs no call */
		memcpy(to, from, CACHE_SHORT_PIECE);
	else
		memcpy(to, from, size);
}

static inline void cache_copy(const struct cache *cache, const struct piece *piece,
			      struct buffer *out)
{
	size_t size = piece->size, before = out->size;

	copy_piece(buffer_room(out, size + CACHE_SHORT_PIECE), cache->bytes.data + piece->offset,
		   size);
	out->size = before + size;
}

/*
 * Copies the pieces of the ids from `index` on, for as long as that is all there is to do. Returns
 * the index of the first that is not made, ends a chain or finds no room, or else the count.
 */
static inline size_t cache_copy_known(const struct cache *cache, struct ids ids, size_t index,
				      struct buffer *out)
{
	const struct piece *pieces = cache->pieces.items;
	const size_t id_end = id_table_end(&cache->pieces, cache->catalog),
		     capacity = out->capacity;
	const char *bytes = cache->bytes.data;
	char *data = out->data;
	size_t size = out->size;

	for (; index < ids.count && LIKELY(ids.items[index] < id_end); index++) {
		const struct piece piece = pieces[ids.items[index]];

		if (UNLIKELY(!piece.is_made || piece.ends_chain ||
			     size + piece.size + CACHE_SHORT_PIECE >= capacity))
			break;
		copy_piece(data + size, bytes + piece.offset, piece.size);
		size += piece.size;
	}
	out->size = size;
	return index;
}

/* A cache for a single short piece of output, which is valid while its key stays the same. */
struct memo {
	uint64_t key[2];
	size_t size; /* 0 while it is empty */
	char bytes[64];
};

static inline bool memo_has(const struct memo *memo, uint64_t a, uint64_t b)
{
	return LIKELY(memo->key[0] == a && memo->key[1] == b && memo->size);
}

/* There must be room for the whole of `bytes`. Returns the end of the piece. */
static inline char *memo_put(const struct memo *memo, char *at)
{
	size_t size = memo->size;

	return (char *)memcpy(at, memo->bytes, sizeof(memo->bytes)) + size;
}

static inline bool memo_copy(const struct memo *memo, uint64_t a, uint64_t b, struct buffer *out)
{
	if (!memo_has(memo, a, b))
		return false;
	char *end = memo_put(memo, buffer_room(out, sizeof(memo->bytes)));

	out->size = end - out->data;
	return true;
}

/* Keeps what was added to `out` from `start` on, if that is short enough. */
static inline void memo_keep(struct memo *memo, uint64_t a, uint64_t b, struct buffer *out,
			     size_t start)
{
	size_t size = out->size - start;

	memo->key[0] = a;
	memo->key[1] = b;
	memo->size = size <= sizeof(memo->bytes) ? size : 0;
	memcpy(memo->bytes, buffer_room(out, sizeof(memo->bytes)) - size, sizeof(memo->bytes));
}
