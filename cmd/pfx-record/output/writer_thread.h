/* The thread that compresses and writes the annotated batches. Only it waits for the reader. */
#pragma once

#include "../kernel/backlog.h"
#include "../kernel/recording.h"
#include "destination.h"

struct writer_thread;

/*
 * The thread commits the destination, whose output holds the preamble. The arguments outlive the
 * thread, which must be finished even if this fails.
 */
MUST_CHECK struct error *writer_thread_start(const struct recording *recording,
					     struct backlog *backlog,
					     struct destination *destination,
					     struct writer_thread **result);

/* Whether it can no longer write, so that the recording has to end. */
bool writer_thread_has_failed(const struct writer_thread *writer);

/* Waits until the annotated batches are written, ends the stream and frees the writer. */
MUST_CHECK struct error *writer_thread_finish(struct writer_thread *writer, uint64_t *bytes);
