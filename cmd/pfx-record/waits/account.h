/*
 * One thread's time. Each nanosecond of it is first *counted* for one of the thread's states, and
 * then *reported* in a sample, with a stack if one was caught. ledger.h says which stack that is.
 */
#pragma once

#include "change.h"
#include "event/thread_state.h"

/*
 * Chance decides how many short waits a round catches. It also decides which thread gets a sample,
 * since the kernel hands a clock on from one to the next. Over this many of either, it evens out.
 */
enum { RESERVED_ROUNDS = 8 };

/* Where all accounts report. */
struct reporting {
	struct sample_form forms[THREAD_STATES]; /* without an event if there is no clock */
	uint64_t clock_period;			 /* of its latest sample */
	struct buffer *out;
};

struct account {
	struct reporting *reporting;
	struct thread_ids thread;
	enum thread_state state;
	uint64_t entered; /* when it came into that state */
	uint64_t since;	  /* the time before this has been counted */
	bool is_in_doubt; /* no record has shown its state, or some were lost since */
	/* Its fork was not seen. With -a, these may be its last switches, after its exit. */
	bool may_be_exiting;

	struct buffer wait_stack; /* of the wait that it is in, or is about to begin */
	uint64_t waited;	  /* time to be reported with that stack */
	uint64_t round_interval;  /* that this stack stands for, if it is a snapshot */
	bool is_unreadable;	  /* no snapshot can be had of this wait */

	struct buffer run_stack; /* the clock's last sample since the thread was blocked */
	uint64_t preempted;	 /* time to be reported with that stack */
	uint64_t unconfirmed;	 /* that sample's period, while it waits for a poll */

	uint64_t missed[THREAD_STATES]; /* time that has no stack so far */
	uint64_t reserve; /* how much of the blocked time is kept for the next snapshots */
	bool is_restless; /* since the last round, it has left a wait that had no sample */

	uint64_t polled_at; /* 0 unless polls stand in for the records of its switches */
	/*
	 * That poll, with as much of its times as has been counted. Records add to its counts too,
	 * so that polls can take over when records are lost.
	 */
	struct thread_poll polled;
	uint64_t counts_read_at; /* when those last agreed with the kernel's, or 0 */
};

void account_release(struct account *account);

/* These take up to `wanted` of the time that is not yet counted, or that has no stack. */
uint64_t account_take_elapsed(struct account *account, uint64_t time, uint64_t wanted);
uint64_t account_take_missed(struct account *account, enum thread_state state, uint64_t wanted);

/* Counts a length of time for a state. Any sample that this makes has `time`. */
void account_count(struct account *account, enum thread_state state, uint64_t length,
		   uint64_t time);

/* Counts the time up to `time` for the state that the thread is in. */
void account_advance(struct account *account, uint64_t time);

/* These drop a stack that no longer says where the thread is. */
void account_forget_wait(struct account *account, uint64_t time);
void account_forget_run(struct account *account, uint64_t time);

/* Takes the stack of a sample of the clock. The next function reports it. */
void account_hold_run(struct account *account, struct change *sample);

/* Reports that sample, if it has not been. It may weigh less than its period. */
void account_report_run(struct account *account, uint64_t time);

/* Reports the time that is counted. Unless `is_final`, some is kept for the stacks to come. */
void account_report_leftovers(struct account *account, uint64_t time, bool is_final);

static inline bool account_needs_snapshot(const struct account *account)
{
	return account->state == THREAD_BLOCKED && !account->wait_stack.size &&
	       !account->is_unreadable;
}
