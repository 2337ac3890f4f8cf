/*
 * One CPU's ring buffer, which the kernel fills with the records of all its events.
 *
 * It belongs to an event of the recorder's own that counts nothing, and so outlives any of the
 * tasks that are recorded.
 */
#pragma once

#include "../events/selector.h"

struct ring {
	int fd;
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size;
	bool is_backward; /* a flight recorder: the kernel overwrites the oldest records */
	uint64_t dumped;  /* where the last dump of such a ring began */
};

/* False, with errno set, if the event cannot be opened. */
bool ring_open(struct ring *ring, uint32_t cpu, clockid_t clock, bool is_backward, size_t size);
/* False, with errno set, if the memory cannot be locked. */
bool ring_map(struct ring *ring);
void ring_close(struct ring *ring);

/* Receives one record, which is valid only during the call. */
typedef void record_taker(void *context, struct bytes record);

/*
 * Moves the new records to `out`, oldest first. If `take` is given, it is called for each in place
 * of copying it. Returns whether the ring has been too full for the record of a mapping or a task
 * or, if it is a flight recorder's, whether records have been overwritten.
 */
bool ring_drain(struct ring *ring, struct buffer *out, record_taker *take, void *context);
