/*
 * The thread that completes call chains, between the host's thread and the writer. It takes each
 * batch from QUEUE_TO_UNWIND, and passes it on without a byte of any stack.
 *
 * A sample that was taken during a drain may need a mapping from a ring that had been drained
 * already, so its batch waits for the next. A large batch is shared among as many further threads
 * as it needs. If they cannot keep up the backlog fills, and the kernel counts what it then drops.
 */
#pragma once

#include "../kernel/backlog.h"
#include "../kernel/recording.h"
#include "base/error.h"

struct unwind_thread;

/*
 * The result is NULL if no event needs it. The arguments outlive the thread, which must be finished
 * even if this fails.
 */
MUST_CHECK struct error *unwind_thread_start(const struct recording *recording,
					     struct backlog *backlog,
					     struct unwind_thread **result);

/* Passes on all that is left, and frees the thread. The host's thread must have finished. */
void unwind_thread_finish(struct unwind_thread *thread);
