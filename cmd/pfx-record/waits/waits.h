/*
 * --off-cpu: turns the records of context switches into samples that weigh each wait.
 *
 * Switch records need no privilege, and cost little. Stacks cost more, so their number is bounded.
 * While switches are few, and if the user may see the kernel, the kernel samples each one (see
 * kernel/switch_limit.h). Otherwise blocked threads are read through /proc, in rounds (rounds.h).
 * At the highest rates, those also stand in for the records. ledger.h says how the time is divided
 * among the stacks.
 */
#pragma once

#include "../kernel/backlog.h"
#include "../kernel/switch_limit.h"
#include "base/report.h"

struct waits;

/*
 * NULL without --off-cpu. Call it as soon as the events are enabled. The arguments outlive the
 * result.
 */
struct waits *waits_create(const struct recording *recording, struct switch_limit *limit);
void waits_destroy(struct waits *waits);

/* These two read /proc, so they are for the host's thread. The first is called once. */
void waits_find_threads(struct waits *waits);
/*
 * Takes the records out of a batch. Batches come more often than is worth passing on: this returns
 * true if it has filled this one with the result so far.
 */
bool waits_apply(struct waits *waits, struct batch *batch);

/* How soon the next batch is wanted. Any thread may ask. */
uint64_t waits_drain_interval(const struct waits *waits);

/* Says that the events have just been enabled. `waits` may be NULL. */
void waits_start(struct waits *waits);

/* Says that the recording ends now. One more batch must follow. `waits` may be NULL. */
void waits_stop(struct waits *waits);

/*
 * Once the last batch has been applied: says so if stacks could not be read. `waits` may be NULL.
 */
void waits_report(const struct waits *waits, struct report *report);
