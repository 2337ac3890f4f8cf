/* Finds the threads of -p and -t, including those that start while the others are being opened. */
#pragma once

#include "../events/settings.h"
#include "base/report.h"

/* `may_have_inherited` says that the thread's creator may have had its events already. */
typedef struct error *thread_opener(void *context, pid_t tid, bool may_have_inherited);

/*
 * Removes the pids and tids that do not exist, with a notice: one in a list from pgrep may just
 * have ended. It is an error if none is left.
 */
MUST_CHECK struct error *attach_drop_missing(struct settings *settings, struct report *report);

/* Adds the descendants of the processes of -p, other than the recorder and its own. */
void attach_list_descendants(const struct settings *settings, u32_vec *pids);

/* Adds the processes that the recording is about, and that are running already. */
void attach_list_processes(const struct settings *settings, u32_vec *pids);

/* Calls `open_thread` once for each thread that still exists. */
MUST_CHECK struct error *attach_to_threads(const struct settings *settings,
					   thread_opener *open_thread, void *context);
