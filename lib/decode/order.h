/*
 * Sorts raw records by time. Records with equal times keep the order of the input.
 *
 * A recorder copies one CPU's ring buffer after another, so the input is made of long runs that are
 * sorted already. Only the runs are tracked, in a heap, and the records of a mapped file are never
 * copied.
 */
#pragma once

#include "raw/reader.h"

struct order;

/* The reader outlives the result. */
struct order *order_create(struct raw_reader *reader);
void order_destroy(struct order *order);

/*
 * Adds the record that the reader has just given, once the header has an event. With `takes_more`
 * it also takes from the reader the samples that follow in order, which is far quicker.
 */
void order_add(struct order *order, const struct raw_record *record, bool takes_more);

/* Makes all that was added available to order_take(). */
void order_close_run(struct order *order);

/* The latest time of any record that was ever added. */
uint64_t order_latest(const struct order *order);

/* Whether the waiting records take more bytes than this, or form more runs. */
bool order_exceeds(const struct order *order, size_t size, size_t runs);

/* Which records may be taken. */
struct order_due {
	uint64_t time;	   /* those up to this time */
	size_t size, runs; /* and any, for as long as order_exceeds() these */
};

bool order_has_due(const struct order *order, const struct order_due *due);

/* Takes the earliest record, which lasts until the next call. False if none is due. */
bool order_take(struct order *order, const struct order_due *due, struct raw_record *record);

/*
 * A quicker way for nearly all records. The first gives the earliest one if that is due, and is a
 * sample with a time in this machine's byte order. Otherwise it gives no bytes. The second takes
 * that sample, which then lasts as one from order_take() does.
 */
struct bytes order_peek_sample(const struct order *order, const struct order_due *due);
void order_take_sample(struct order *order, struct bytes sample);
