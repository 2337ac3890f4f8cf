/*
 * Puts raw records in the order of their times; equal times keep the order of the input.
 *
 * A recorder copies one processor's buffer after another, so the input is made of long runs that
 * are in order already. Only the runs are kept track of, in a heap, and the records of a mapped
 * file are never copied.
 */
#pragma once

#include "raw/header.h"

struct order_block;

struct order_run {
	uint64_t time; /* of the record at `at` */
	uint64_t sequence;
	const uint8_t *at, *end;
	uint32_t event; /* of that record too */
	bool is_inflated;
	uint64_t offset;
	struct order_block *block; /* that holds it, unless the input does */
};

struct order {
	const struct raw_header *header;
	VEC(struct order_run) heap;
	struct order_run open; /* the one that is growing */
	uint64_t open_time;    /* of its last record */
	uint64_t sequence;
	struct order_block *filling;
	struct order_block *spent; /* holds the record that was taken last */
	struct order_block *spare;

	size_t size;	 /* of the records that wait */
	uint64_t latest; /* time seen */
};

void order_release(struct order *order);

/* The time by which a record is sorted: 0 if it has none. */
uint64_t order_time(const struct event *event, const struct raw_record *record);

/* `event` is an index in the header. The record is copied unless it `is_in_place`. */
void order_add(struct order *order, const struct raw_record *record, uint32_t event, uint64_t time,
	       bool is_in_place);

/* Makes all that was added available to order_take(). */
void order_close_run(struct order *order);

static inline bool order_has_until(const struct order *order, uint64_t time)
{
	return order->heap.count && order->heap.items[0].time <= time;
}

/* Takes the earliest record, which lasts until the next call, and returns its event's index. */
uint32_t order_take(struct order *order, struct raw_record *record);
