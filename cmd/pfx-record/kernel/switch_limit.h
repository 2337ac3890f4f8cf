/*
 * Bounds what --off-cpu costs a program that switches often, by pausing its events in turn:
 *
 * - The event that samples each context switch pauses while switches are many.
 * - The task clock pauses while threads run only briefly, and a slow one remains. Such a clock
 *   starts and stops a timer at each switch. If that is due before the next tick, the kernel
 *   reprograms the hardware, which takes microseconds in a virtual machine.
 * - At still higher rates the records of switches should pause too, and /proc be polled instead.
 *
 * The thread that drains decides this, because it is the one that never falls behind. The last step
 * is taken by the thread that polls.
 */
#pragma once

#include "counters.h"

struct switch_limit;

/* NULL without --off-cpu. The counters outlive the result. */
struct switch_limit *switch_limit_create(struct counters *counters);
void switch_limit_destroy(struct switch_limit *limit);

/* Counts the switches among the records of one drain, and pauses or resumes the events. */
void switch_limit_apply(struct switch_limit *limit, struct bytes records, uint64_t now);

/* Whether the kernel is sampling each switch now. */
bool switch_limit_samples_all(const struct switch_limit *limit);

/* These are for the thread that polls. It adds the switches that it finds there have been. */
bool switch_limit_wants_polling(const struct switch_limit *limit);
void switch_limit_pause_records(struct switch_limit *limit, bool pauses);
void switch_limit_add_switches(struct switch_limit *limit, uint64_t count);
