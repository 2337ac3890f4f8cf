/*
 * The thread that compresses and writes the annotated batches. Only it waits for the reader.
 *
 * With --switch-output it also cuts the recording into files. Each CPU's ring is drained at another
 * moment, so a cut between two batches could part a sample from its mapping. A cut is therefore at
 * a time: later records wait for the new file, until a watermark says that the old one is complete.
 */
#pragma once

#include "../host/binary_keeper.h"
#include "../kernel/backlog.h"
#include "../kernel/recording.h"
#include "destination.h"

struct writer_thread;

/* All of these outlive the thread. */
struct writer_setup {
	const struct recording *recording;
	struct bytes preamble;
	struct backlog *backlog;
	struct destination *destination; /* The thread commits it. */
	struct binary_keeper *keeper;	 /* or NULL */
};

/* The thread must be finished even if this fails. */
MUST_CHECK struct error *writer_thread_start(const struct writer_setup *setup,
					     struct writer_thread **result);

/* The recording has to end if it can no longer write, or has written --max-size. */
bool writer_thread_has_failed(const struct writer_thread *writer);
bool writer_thread_is_full(const struct writer_thread *writer);

/* Waits until the annotated batches are written, ends the stream and frees the writer. */
MUST_CHECK struct error *writer_thread_finish(struct writer_thread *writer, uint64_t *bytes);
