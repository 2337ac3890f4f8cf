/* What became known about a thread at some time, from a record or from /proc. */
#pragma once

#include "os/procfs.h"
#include "samples.h"

/* What a round finds while switches are not recorded. */
struct thread_poll {
	struct procfs_schedule schedule;
	uint64_t blocks; /* how often the thread has blocked so far */
	uint64_t reach;	 /* the most time before or after the poll that it may stand for */
	bool is_blocked;
};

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
		/* The time of a poll is when it was begun. Switches are recorded after the last. */
		CHANGE_POLL,
		CHANGE_LAST_POLL,
		CHANGE_COUNTS, /* the counts of a poll, read while switches are recorded */
	} kind;
	struct thread_ids thread;
	union {
		struct {
			uint64_t period;     /* what a clock sample or a snapshot stands for */
			uint64_t other_time; /* when a snapshot was begun, or a loss was over */
		};
		struct thread_poll poll;
	};
	struct buffer stack; /* owned */
};

typedef VEC(struct change) change_vec;

/* Whether it comes from a record that the thread has written, and outlives. */
static inline bool change_shows_life(const struct change *change)
{
	enum change_kind kind = change->kind;

	return kind == CHANGE_SWITCH_IN || kind == CHANGE_BLOCK || kind == CHANGE_PREEMPT ||
	       kind == CHANGE_EXEC || kind == CHANGE_CLOCK_SAMPLE || kind == CHANGE_SWITCH_SAMPLE;
}

static inline void change_take_stack(struct change *change, struct buffer *to)
{
	buffer_release(to);
	*to = change->stack;
	change->stack = (struct buffer){};
}
