/*
 * Takes out the records that the kernel wrote, but that do not belong in the recording: the doubles
 * of a thread that has both inherited counters and its own, and a BPF program's output for tasks
 * that are not recorded. It also changes the ids where preamble_merges_ids() says so.
 */
#pragma once

#include "../kernel/recording.h"
#include "raw/layout.h"

struct task_filter {
	const struct recording *recording;
	bool drops_doubles, drops_strangers, merges_ids;
	u64_vec first_ids;   /* by selector */
	struct map sources;  /* by thread, selector and CPU: the instance to listen to */
	struct map births;   /* by thread: the time of the fork or exec that gave it its id */
	struct map followed; /* by thread: the time from which it is recorded */
	struct buffer undecided, waiting;
};

void task_filter_init(struct task_filter *filter, const struct recording *recording);
void task_filter_release(struct task_filter *filter);

/* Changes a run of records in place. */
void task_filter_apply(struct task_filter *filter, struct buffer *records);
