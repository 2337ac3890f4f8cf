/*
 * Empties the rings into the backlog. The thread that does this must keep up with the kernel, so it
 * only copies memory, and never waits for a file, for /proc or for the reader.
 */
#pragma once

#include "backlog.h"
#include "counters.h"
#include "switch_limit.h"

/* The arguments outlive the drainer. `limit` may be NULL. */
struct drainer *drainer_create(struct counters *counters, struct backlog *backlog,
			       struct switch_limit *limit);
void drainer_destroy(struct drainer *drainer);

enum drain_kind {
	DRAIN_USUAL,
	DRAIN_SNAPSHOT, /* the flight recorder's rings too */
	DRAIN_LAST,	/* those, and the kernel's counts of lost samples */
};

/* Adds one batch to the backlog. */
void drain_rings(struct drainer *drainer, enum drain_kind kind);
