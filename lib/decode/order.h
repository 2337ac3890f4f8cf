/*
 * Puts raw records in the order of their times; equal times keep the order of the input.
 *
 * A recorder copies one CPU's buffer after another, so the input is made of long runs that
 * are in order already. Only the runs are kept track of, in a heap, and the records of a mapped
 * file are never copied.
 */
#pragma once

#include "raw/reader.h"

struct order_block;
struct order_run;

struct order_entry {
	uint64_t time; /* of the run's next record */
	struct order_run *run;
};

struct order {
	const struct raw_header *header;
	VEC(struct order_entry) heap;
	struct order_entry open; /* the run that is growing, if there is one */
	uint64_t open_time;	 /* of its last record */
	uint64_t sequence;
	struct order_block *filling;
	struct order_block *spent; /* holds the record that was taken last */
	struct order_block *spare;

	size_t size;	 /* of the records that wait */
	uint64_t latest; /* time seen */
};

void order_release(struct order *order);

/*
 * Adds the record that the reader has just given, once the header has an event. With `takes_more`
 * it also takes from the reader the samples that follow in order, which is far quicker.
 */
void order_add(struct order *order, struct raw_reader *reader, const struct raw_record *record,
	       bool takes_more);

/* Makes all that was added available to order_take(). */
void order_close_run(struct order *order);

static inline bool order_has_until(const struct order *order, uint64_t time)
{
	return order->heap.count && order->heap.items[0].time <= time;
}

/* Takes the earliest record, which lasts until the next call. */
void order_take(struct order *order, struct raw_record *record);
