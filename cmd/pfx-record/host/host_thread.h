/*
 * The thread between the one that drains and the one that writes. It filters and annotates each
 * batch as soon as it is drained, while the processes and files that it mentions are still there.
 * It may wait for /proc, a file or a JVM, which the first must not, and never waits for the reader,
 * which the second does.
 */
#pragma once

#include "../waits/waits.h"
#include "annotate.h"
#include "base/error.h"

struct host_thread;

/*
 * The first batch that it passes on describes what was there before the recording, so start it once
 * the events are enabled. `waits` may be NULL. The arguments outlive the thread, which must be
 * finished even if this fails.
 */
MUST_CHECK struct error *host_thread_start(const struct recording *recording,
					   struct backlog *backlog, struct binary_keeper *keeper,
					   struct waits *waits, struct host_thread **result);

/* Whether it has read from /proc the processes that were running. */
bool host_thread_has_read_processes(const struct host_thread *host);

/*
 * Waits until all that was drained has been passed on to the writer, gives the thread's notices,
 * and frees it.
 */
struct totals host_thread_finish(struct host_thread *host, struct report *report);
