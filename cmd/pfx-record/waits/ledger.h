/*
 * Accounts for each nanosecond of each thread's life, and reports it in samples.
 *
 * Context switches tell how long a thread was running, blocked and preempted. Stacks only decide
 * where that time is shown, so the totals are right however few stacks there are:
 *
 * - A wait has the stack that the kernel sampled at its switch, if there is one.
 * - Otherwise a blocked thread has that of a snapshot. Snapshots are taken in rounds. A wait that
 * is shorter than the interval between two is caught by chance, so it stands for as many missed
 *   waits as fill the interval, as any profiler's sample does.
 *   Likewise, a round that finds a thread woken moves an interval from blocked to preempted.
 * - Otherwise a preempted thread has that of the clock's last sample, unless it has blocked since.
 * - What is left is reported without a stack. So is running time that the clock did not sample.
 */
#pragma once

#include "event/thread_state.h"
#include "samples.h"

/* What became known about a thread at some time. */
struct change {
	uint64_t time;
	enum change_kind {
		CHANGE_SWITCH_IN,
		CHANGE_BLOCK,
		CHANGE_PREEMPT,
		CHANGE_FORK, /* this is the new thread */
		CHANGE_EXEC,
		CHANGE_EXIT,
		CHANGE_CLOCK_SAMPLE,
		CHANGE_SWITCH_SAMPLE, /* comes just before CHANGE_BLOCK or CHANGE_PREEMPT */
		CHANGE_SNAPSHOT,      /* its time is when it was complete */
		CHANGE_WOKEN,	      /* in place of a snapshot: it was waiting for a CPU by then */
		CHANGE_LOSS,	      /* of records, of any thread */
		CHANGE_START,	      /* of the recording: earlier time does not count */
		/* What /proc says of a thread whose state was in doubt. */
		CHANGE_FOUND_RUNNABLE,
		CHANGE_FOUND_BLOCKED,
		CHANGE_FOUND_GONE,
	} kind;
	struct thread_ids thread;
	uint64_t period;     /* what a clock sample or a snapshot stands for */
	uint64_t other_time; /* when a snapshot was begun, or a loss was over */
	struct buffer stack; /* owned */
};

typedef VEC(struct change) change_vec;

/*
 * `forms` has an entry for each state; that of THREAD_RUNNING has no event if there is no clock.
 * Samples are added to `out`, which outlives the ledger.
 */
struct ledger *ledger_create(const struct sample_form *forms, struct buffer *out);
void ledger_destroy(struct ledger *ledger);

/* Adds a thread that was there before CHANGE_START. */
void ledger_add_thread(struct ledger *ledger, struct thread_ids thread);
size_t ledger_thread_count(const struct ledger *ledger);

/* Changes come in the order of their times. This may take the stack out of the change. */
void ledger_apply(struct ledger *ledger, struct change *change);

/* Reports the time that is not yet reported, up to `time`, including waits that are not over. */
void ledger_report(struct ledger *ledger, uint64_t time, bool is_final);

/*
 * One round: looks at the threads that are blocked without a stack, or in doubt, and adds what it
 * finds to `changes`. `interval` is the time since the last round.
 */
struct inspection {
	size_t threads;	   /* that it looked at */
	pid_t refused_tid; /* one whose stack may not be read, or 0 */
};

struct inspection ledger_inspect(struct ledger *ledger, clockid_t clock, uint64_t interval,
				 change_vec *changes);
