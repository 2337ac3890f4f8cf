/*
 * Copies of items, first in, first out, packed into one buffer. The copies keep their ids, so the
 * queue must be emptied or translated before the catalog is reset. A zeroed queue is empty.
 */
#pragma once

#include "machine/item.h"

struct item_queue {
	struct buffer packed;
	size_t start; /* of the first item in `packed` */
};

/* An item with the storage that it points to. Its arrays and text stay in the queue's buffer. */
struct queued_item {
	struct item item;
	union {
		struct sample sample;
		struct sideband sideband;
	};
};

void item_queue_release(struct item_queue *queue);

/* The item is a sample, a sideband record, text or a watermark. It is not from this queue. */
void item_queue_push(struct item_queue *queue, const struct item *item);

/* Takes the first item, which lasts until the next push. Returns false if there is none. */
bool item_queue_pop(struct item_queue *queue, struct queued_item *out);

static inline size_t item_queue_bytes(const struct item_queue *queue)
{
	return queue->packed.size - queue->start;
}

/* Drops items without unpacking them. `size` is what item_queue_bytes() would give after them. */
static inline void item_queue_keep_last(struct item_queue *queue, size_t size)
{
	queue->start = queue->packed.size - size;
}
