/*
 * What has been drained from the rings and is not yet written. It lets one thread keep the rings
 * empty, and another annotate the records at once, while a third waits for a slow reader.
 */
#pragma once

#include "base/buffer.h"
#include "stack_tops.h"

/* Beyond this the rings are left to fill, and the kernel counts what it drops. */
#define BACKLOG_MAX (256 * MIB)

struct batch {
	struct buffer records;
	struct buffer before; /* records that the annotator has added in front of those */
	uint64_t drained_from, drained_by; /* when the draining began and ended */
	/* From then until the drain, records may be missing, as when a ring was full. Or 0. */
	uint64_t overflowed_at;
	bool is_snapshot;   /* It was drained for SIGUSR2 or the timer of --switch-output. */
	bool ends_round;    /* every ring has been drained */
	uint64_t watermark; /* No later batch has a record older than this. 0 if unknown. */
	/* No later batch has an older record of a task or a mapping. The annotator sets it. */
	uint64_t complete_until;
	bool is_rewritten; /* by backlog_replace_records() */
	struct batch *next;
};

/* A batch passes through the queues in this order. It skips the second if no event needs that. */
enum backlog_queue { QUEUE_DRAINED, QUEUE_TO_UNWIND, QUEUE_ANNOTATED, QUEUES };

struct backlog *backlog_create(void);
void backlog_destroy(struct backlog *backlog);

bool backlog_is_full(struct backlog *backlog);
/* The one thing that passes the other way, from the unwinder to the drain. */
struct stack_tops *backlog_stack_tops(struct backlog *backlog);

/* An empty batch, and the place to return one that has been written. */
struct batch *backlog_spare(struct backlog *backlog);
void backlog_give_back(struct backlog *backlog, struct batch *batch);

/* Gives a batch other records, and keeps the storage of its old ones for a later drain. */
void backlog_replace_records(struct backlog *backlog, struct batch *batch, struct buffer records);

void backlog_add(struct backlog *backlog, enum backlog_queue queue, struct batch *batch);
/* Says that nothing more will be added to the queue. */
void backlog_close(struct backlog *backlog, enum backlog_queue queue);

/*
 * Waits for the queue's oldest batch, for at most `timeout` nanoseconds unless that is 0. Returns
 * NULL if the time is up or the queue has ended.
 */
struct batch *backlog_take(struct backlog *backlog, enum backlog_queue queue, uint64_t timeout);
/* Whether the queue is closed and empty. */
bool backlog_has_ended(struct backlog *backlog, enum backlog_queue queue);
