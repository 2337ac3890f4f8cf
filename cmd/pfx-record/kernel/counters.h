/*
 * The events as the kernel has them: a counter for each selector, CPU and task, and their rings.
 *
 * A task's events are opened on offline CPUs too, so they need nothing when one comes online.
 * CPU-wide events are opened then, by the thread of hotplug.h.
 */
#pragma once

#include "base/report.h"
#include "rings.h"

struct counters;

/*
 * `command` is the pid of the command, which has not been started. Fallbacks may change the
 * selectors. The arguments outlive the counters, which must be closed even if this fails.
 */
MUST_CHECK struct error *counters_open(const struct settings *settings, struct selectors *selectors,
				       pid_t command, struct report *report,
				       struct counters **result);
void counters_close(struct counters *counters);

const struct recording *counters_recording(const struct counters *counters);
ring_vec *counters_rings(struct counters *counters);

enum counter_set { NO_COUNTERS, TRACKING_COUNTERS, ALL_COUNTERS };

/* Leaves alone those that the command's exec will enable. */
void counters_enable(struct counters *counters, enum counter_set set);
/* Goes back to TRACKING_COUNTERS. The command must have started. */
void counters_suspend(struct counters *counters);
/* Stops or resumes the counters of one selector. */
void counters_pause(struct counters *counters, size_t selector, bool pauses);
/* Disables them for good, and gives a notice for each CPU that could not be recorded. */
void counters_disable(struct counters *counters);

/* Whether every recorded task, and every task that inherited its events, has ended. */
bool counters_have_ended(struct counters *counters);

/*
 * Whether a CPU has been reopened since the last call. It ran unrecorded for a moment before that,
 * so records of mappings and tasks may be missing.
 */
bool counters_take_reopening(struct counters *counters);

/* The time at which suspended counters were enabled again since the last call, or 0. */
uint64_t counters_take_resumption(struct counters *counters);

/* Gives records that were just drained the ids that the recording declares; see aliases.h. */
void counters_restore_ids(struct counters *counters, struct buffer *records);

/*
 * Adds a record for each counter whose samples the kernel could not all write. The kernel itself
 * reports a loss only with the next record that fits. Call this after counters_disable().
 */
void counters_add_losses(const struct counters *counters, uint64_t time, struct buffer *out);
