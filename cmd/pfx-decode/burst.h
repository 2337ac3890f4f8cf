/*
 * Reads a source's samples in bursts, and encodes them for the output at once. When many sources
 * take turns sample by sample, each finds its tables evicted from the CPU's cache, which costs
 * several times as much as the work itself. This way a turn only copies bytes.
 */
#pragma once

#include "stage/item_queue.h"
#include "stream/writer.h"

/* A zeroed one is empty. */
struct burst {
	struct buffer encoded; /* the first of `samples`; those before `at` have been written */
	size_t at;
	uint64_t numbering; /* of the stream, when they were encoded */

	struct item_queue samples; /* kept in case the stream is renumbered first */
	size_t unencoded;	   /* how many bytes at its end are not in `encoded` */
	const struct catalog *catalog;
	size_t peers; /* how many bursts share the stream's room for definitions */
};

void burst_release(struct burst *burst);

/* Before the start. Returns false if the burst is full, or the item is not a small sample. */
bool burst_add(struct burst *burst, const struct item *item);

/* The catalog is not reset until the burst is empty again. */
MUST_CHECK struct error *burst_start(struct burst *burst, struct stream_writer *writer,
				     const struct catalog *catalog, size_t peers);

static inline bool burst_is_empty(const struct burst *burst)
{
	return burst->at == burst->encoded.size;
}

static inline const struct stream_sample_head *burst_first(const struct burst *burst)
{
	return (const void *)(burst->encoded.data + burst->at);
}

MUST_CHECK struct error *burst_write_first(struct burst *burst, struct stream_writer *writer);
