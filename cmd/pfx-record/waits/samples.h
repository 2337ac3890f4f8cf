/*
 * Makes samples for the events of --off-cpu, which share one layout (see events/wall_clock.h).
 *
 * A *stack* here is a whole sample record, with its registers and its stack dump. It is either one
 * of the kernel's or a snapshot. A wait is reported by a copy of it with another time and period.
 */
#pragma once

#include "../kernel/recording.h"

struct thread_ids {
	pid_t pid, tid;
	uint32_t cpu; /* where it last ran */
};

struct sample_form {
	const struct event *event;
	uint64_t id;
};

/* Adds a sample to `out`. Without a stack, its address is 0 and it has no frames. */
void add_timed_sample(const struct sample_form *form, const struct thread_ids *thread,
		      struct bytes stack, uint64_t time, uint64_t period, struct buffer *out);

enum snapshot_result {
	SNAPSHOT_TAKEN,
	SNAPSHOT_TOO_LATE, /* the thread has been woken */
	SNAPSHOT_REFUSED,  /* for lack of permission */
	SNAPSHOT_NO_STACK, /* the thread has ended, or is one of the kernel's */
};

/*
 * Reads the stack of a blocked thread into `stack`, without stopping or waking it. It is right only
 * if the thread did not run meanwhile, which the caller must check.
 */
enum snapshot_result take_snapshot(const struct event *event, const struct thread_ids *thread,
				   struct buffer *stack);
