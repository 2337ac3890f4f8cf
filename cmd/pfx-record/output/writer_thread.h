/* The thread that turns the backlog into the stream. Anything that may be slow happens here. */
#pragma once

#include <stdatomic.h>

#include "../host/annotate.h"
#include "../kernel/backlog.h"
#include "destination.h"
#include "task_filter.h"

struct writer_thread {
	const struct recording *recording;
	struct destination *destination;
	struct backlog backlog;
	pthread_t thread;
	bool is_running;
	atomic_bool has_failed; /* it cannot write, and the recording is to end */
	struct error *error;

	struct task_filter filter;
	struct annotator annotator;
	struct compressor *compressor;
	struct buffer extra, packed;
	uint64_t bytes;
};

/*
 * It commits the destination, whose output holds the preamble. The arguments outlive
 * the writer thread, which must not move.
 */
MUST_CHECK struct error *writer_thread_start(struct writer_thread *writer,
					     const struct recording *recording,
					     struct destination *destination);

/* Waits until the backlog is written, and ends the stream. The totals stay. */
MUST_CHECK struct error *writer_thread_finish(struct writer_thread *writer);
