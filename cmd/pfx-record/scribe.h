/* The thread that turns the backlog into the stream. Anything that may be slow happens here. */
#pragma once

#include <stdatomic.h>

#include "annotate.h"
#include "backlog.h"
#include "destination.h"
#include "screen.h"

struct scribe {
	const struct counters *counters;
	struct destination *destination;
	struct backlog backlog;
	pthread_t thread;
	bool is_running;
	atomic_bool has_failed; /* it cannot write, and the recording is to end */
	struct error *error;

	struct screen screen;
	struct annotator annotator;
	struct compressor *compressor;
	struct buffer extra, packed;
	uint64_t bytes;
};

/*
 * It commits the destination, whose output holds the preamble. The arguments outlive
 * the scribe, which must not move.
 */
MUST_CHECK struct error *scribe_start(struct scribe *scribe, const struct counters *counters,
				      struct destination *destination);

/* Waits until the backlog is written, and ends the stream. The totals stay. */
MUST_CHECK struct error *scribe_finish(struct scribe *scribe);
