/*
 * What has been drained from the rings and is not yet written. It lets one thread keep the rings
 * empty while another waits for a slow reader.
 */
#pragma once

#include "base/buffer.h"

/* Beyond this the rings are left to fill, and the kernel counts what it drops. */
#define BACKLOG_MAX (256 * MIB)

struct batch {
	struct buffer records;
	bool ends_round;    /* every ring has been drained */
	uint64_t watermark; /* No later batch has a record older than this. 0 if unknown. */
	struct batch *next;
};

struct backlog *backlog_create(void);
void backlog_destroy(struct backlog *backlog);

bool backlog_is_full(struct backlog *backlog);

/* For the thread that drains: an empty batch, which it fills and then adds. */
struct batch *backlog_spare(struct backlog *backlog);
void backlog_add(struct backlog *backlog, struct batch *batch);
void backlog_close(struct backlog *backlog);

/* For the thread that writes: waits for the oldest batch. NULL once it is closed and empty. */
struct batch *backlog_take(struct backlog *backlog);
void backlog_give_back(struct backlog *backlog, struct batch *batch);
