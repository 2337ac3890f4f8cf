#include "decode/order.h"

enum {
	BLOCK_SIZE = 512 * KIB
};

/* Holds copies of records. Each run in it is a user, and so is the order while it fills it. */
struct order_block {
	size_t users, used;
	uint8_t bytes[BLOCK_SIZE];
};

static void drop_block(struct order *order, struct order_block *block)
{
	if (!block || --block->users)
		return;
	free(order->spare);
	order->spare = block;
}

void order_release(struct order *order)
{
	order_close_run(order);
	vec_each(run, &order->heap)
		drop_block(order, run->block);
	drop_block(order, order->filling);
	drop_block(order, order->spent);
	free(order->spare);
	vec_release(&order->heap);
}

inline uint64_t order_time(const struct event *event, const struct raw_record *record)
{
	uint64_t time;

	if (LIKELY(record->type == PERF_RECORD_SAMPLE)) {
		/* Unless the other records have times too, the order of the input is the truth. */
		time = event->attr.sample_id_all ? raw_sample_time(event, record) : 0;
	} else if (record->type == RAW_EXTRA) {
		struct cursor body;

		raw_extra_kind(record, &body);
		time = cursor_u64(&body);
	} else {
		time = raw_parse_trailer(event, record).time;
	}
	return time == NO_TIME ? 0 : time;
}

static inline bool is_before(const struct order_run *a, const struct order_run *b)
{
	return a->time != b->time ? a->time < b->time : a->sequence < b->sequence;
}

void order_close_run(struct order *order)
{
	if (order->open.at == order->open.end)
		return;
	size_t i = order->heap.count;

	vec_add(&order->heap);
	for (; i && is_before(&order->open, &order->heap.items[(i - 1) / 2]); i = (i - 1) / 2)
		order->heap.items[i] = order->heap.items[(i - 1) / 2];
	order->heap.items[i] = order->open;
	order->open = (struct order_run){};
}

static const uint8_t *copy_record(struct order *order, struct bytes record)
{
	if (!order->filling || order->filling->used + record.size > BLOCK_SIZE) {
		order_close_run(order);
		drop_block(order, order->filling);
		order->filling =
			TAKE(order->spare) ?: xreallocarray(NULL, 1, sizeof(*order->filling));
		order->filling->users = 1;
		order->filling->used = 0;
	}
	order->filling->used += record.size;
	return memcpy(order->filling->bytes + order->filling->used - record.size, record.data,
		      record.size);
}

void order_add(struct order *order, const struct raw_record *record, uint32_t event, uint64_t time,
	       bool is_in_place)
{
	const uint8_t *at = is_in_place ? record->whole.data : copy_record(order, record->whole);
	struct order_run *open = &order->open;

	if (UNLIKELY(at != open->end || time < order->open_time ||
		     record->is_inflated != open->is_inflated ||
		     (!record->is_inflated && record->offset != open->offset + (at - open->at)))) {
		order_close_run(order);
		*open = (struct order_run){ time,
					    order->sequence++,
					    at,
					    at,
					    event,
					    record->is_inflated,
					    record->offset,
					    is_in_place ? NULL : order->filling };
		if (open->block)
			open->block->users++;
	}
	open->end += record->whole.size;
	order->open_time = time;
	order->size += record->whole.size;
	order->latest = MAX(order->latest, time);
}

/* Replaces the earliest run. It is passed by value, so that it is stored once. */
static inline void sift_down(struct order *order, struct order_run run)
{
	struct order_run *heap = order->heap.items;
	size_t i = 0;

	for (size_t child; (child = 2 * i + 1) < order->heap.count; i = child) {
		if (child + 1 < order->heap.count && is_before(&heap[child + 1], &heap[child]))
			child++;
		if (!is_before(&heap[child], &run))
			break;
		heap[i] = heap[child];
	}
	heap[i] = run;
}

uint32_t order_take(struct order *order, struct raw_record *record)
{
	const struct raw_header *header = order->header;
	struct order_run run = order->heap.items[0];
	uint32_t event = run.event;
	struct raw_record next;

	/* A mapped file that was truncated since reads as zeros. */
	if (UNLIKELY(!raw_record_init(record, bytes_of(run.at, run.end - run.at), header->swap)))
		record->whole.size = run.end - run.at;
	record->offset = run.offset;
	run.offset += run.is_inflated ? 0 : record->whole.size;
	run.at += record->whole.size;
	PREFETCH_AFTER(run.at);
	order->size -= record->whole.size;
	if (LIKELY(run.at < run.end)) {
		raw_record_init(&next, bytes_of(run.at, run.end - run.at), header->swap);
		int index = raw_header_event_of(header, &next);

		run.event = MAX(index, 0);
		run.time = order_time(&header->events.items[run.event], &next);
	} else {
		drop_block(order, order->spent);
		order->spent = run.block;
		run = order->heap.items[--order->heap.count];
	}
	sift_down(order, run);
	return event;
}
