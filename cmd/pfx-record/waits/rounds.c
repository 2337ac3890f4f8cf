#include "rounds.h"

#include <stdatomic.h>

#include "polling.h"

/* Each thread puts the next round off by one of these, which keeps the cost of rounds constant. */
#define TIME_PER_LOOK NS_PER_MS
#define TIME_PER_POLL (8 * NS_PER_MS)
#define TIME_PER_SLEEPER (NS_PER_MS / 10) /* a poll that finds the same wait */
#define INTERVAL_MAX (250 * NS_PER_MS)
#define SMOOTHING_TIME (500 * NS_PER_MS) /* of the interval between polls */
/* A round that is later than this says nothing about the time in which the recorder was held up. */
#define LATENESS_MAX (50 * NS_PER_MS)

/* The scheduler's counts are read this often, or less often by the next for each thread. */
#define COUNTS_INTERVAL (500 * NS_PER_MS)
#define COUNTS_INTERVAL_PER_THREAD (10 * NS_PER_MS)

enum { POLLED_THREADS_MAX = 1000 };
/* Polling begins only after this long without a birth, and looks for one about this often. */
#define SETTLING_TIME (500 * NS_PER_MS)
#define BIRTH_LATENCY (25 * NS_PER_MS)
/* How long a fork may take that began before the records were resumed. */
#define RESUMING_TIME (100 * NS_PER_MS)

struct rounds {
	struct ledger *ledger;
	struct switch_limit *limit;
	clockid_t clock;
	bool can_poll, is_polling;
	bool has_birth; /* since the last round */
	pid_t refused_tid;
	uint64_t last_round, next_round, last_birth, resumed_at;
	uint64_t interval; /* between the last round and the next */
	uint64_t reach;	   /* the most time that the next round stands for */
	_Atomic uint64_t drain_interval;
};

struct rounds *rounds_create(struct ledger *ledger, struct switch_limit *limit,
			     const struct settings *settings)
{
	struct rounds *rounds = xcalloc(1, sizeof(*rounds));

	*rounds = (struct rounds){ .ledger = ledger,
				   .limit = limit,
				   .clock = settings->clock,
				   .can_poll = polling_is_possible(),
				   .next_round = UINT64_MAX,
				   .interval = TIME_PER_LOOK,
				   .drain_interval = TIME_PER_LOOK };
	return rounds;
}

void rounds_destroy(struct rounds *rounds)
{
	free(rounds);
}

void rounds_note(struct rounds *rounds, const struct change *change)
{
	if (change->kind == CHANGE_START)
		rounds->last_round = rounds->next_round = change->time;
	/* An exec can give a thread a new tid, and a birth may be among the lost records. */
	if (change->kind == CHANGE_FORK ||
	    (rounds->is_polling && (change->kind == CHANGE_EXEC || change->kind == CHANGE_LOSS))) {
		rounds->has_birth = true;
		rounds->last_birth = change->time;
	}
}

static enum change_kind find_state(pid_t tid)
{
	struct procfs_stat stat = procfs_read_stat(tid);

	if (stat.is_exiting)
		return CHANGE_FOUND_GONE;
	return stat.is_runnable ? CHANGE_FOUND_RUNNABLE : CHANGE_FOUND_BLOCKED;
}

static void note_refusal(struct rounds *rounds, pid_t tid)
{
	if (!rounds->refused_tid && find_state(tid) != CHANGE_FOUND_GONE)
		rounds->refused_tid = tid;
}

/* What the records add to an account's counts drifts away from what the scheduler counts. */
static void refresh_counts(const struct rounds *rounds, const struct account *account,
			   change_vec *changes)
{
	uint64_t read_at = account->counts_read_at;
	size_t threads = ledger_accounts(rounds->ledger)->count;
	bool has_run = account->state != THREAD_BLOCKED || account->entered > read_at;
	bool is_due = rounds->last_round >
		      read_at + MAX(COUNTS_INTERVAL, threads * COUNTS_INTERVAL_PER_THREAD);

	if (!rounds->can_poll || (read_at && !(has_run && is_due)))
		return;
	struct change change = { .kind = CHANGE_COUNTS,
				 .thread = account->thread,
				 .time = clock_now(rounds->clock) };

	if (polling_read_counts(&change))
		vec_push(changes, change);
}

/* This and the next return the time by which the thread puts the next round off. */
static uint64_t look_at_thread(struct rounds *rounds, struct account *account, uint64_t interval,
			       change_vec *changes)
{
	/* The records are some time old, and a restless thread may be in its next wait. */
	bool wants_snapshot = account_needs_snapshot(account) || account->is_restless;

	account->is_restless = false;
	if (!wants_snapshot && !account->is_in_doubt)
		return 0;
	struct change change = { .thread = account->thread, .time = clock_now(rounds->clock) };

	if (account->is_in_doubt) {
		change.kind = find_state(account->thread.tid);
		vec_push(changes, change);
		account->is_in_doubt = change.kind == CHANGE_FOUND_GONE;
	}
	if (!wants_snapshot)
		return TIME_PER_LOOK;
	enum snapshot_result result = take_snapshot(account->reporting->forms[THREAD_BLOCKED].event,
						    &account->thread, &change.stack);

	account->is_unreadable = result == SNAPSHOT_REFUSED || result == SNAPSHOT_NO_STACK;
	account->is_in_doubt = account->is_unreadable;
	if (result == SNAPSHOT_REFUSED)
		note_refusal(rounds, account->thread.tid);
	if (!account->is_unreadable) {
		change.kind = result == SNAPSHOT_TAKEN ? CHANGE_SNAPSHOT : CHANGE_WOKEN;
		change.period = interval;
		change.other_time = change.time;
		change.time = clock_now(rounds->clock);
		vec_push(changes, change);
	}
	return TIME_PER_LOOK;
}

static uint64_t poll_thread(struct rounds *rounds, const struct account *account,
			    change_vec *changes)
{
	struct change change = { .kind = rounds->is_polling ? CHANGE_POLL : CHANGE_LAST_POLL,
				 .thread = account->thread,
				 .time = clock_now(rounds->clock) };
	enum snapshot_result result = polling_read(account, &change);
	uint64_t runs = change.poll.schedule.runs, runs_before = account->polled.schedule.runs;

	if (result == SNAPSHOT_NO_STACK) {
		rounds->can_poll &= procfs_process_of(account->thread.tid) ||
				    procfs_task_is_gone(account->thread.tid);
		change.kind = CHANGE_FOUND_GONE;
		change.time = clock_now(rounds->clock); /* after the record of its exit */
	}
	if (result == SNAPSHOT_REFUSED)
		note_refusal(rounds, account->thread.tid);
	if (account->polled_at && runs > runs_before)
		switch_limit_add_switches(rounds->limit, runs - runs_before);
	vec_push(changes, change);
	return polling_finds_same_wait(account, &change.poll) ? TIME_PER_SLEEPER
	       : rounds->is_polling			      ? TIME_PER_POLL
							      : TIME_PER_LOOK;
}

/*
 * A task that is being forked while an event is enabled can inherit the event disabled. The record
 * of the fork comes later, so that is the time to enable it again.
 */
static void resume_for_newborns(struct rounds *rounds)
{
	switch_limit_pause_records(rounds->limit, false);
	vec_each(account, ledger_accounts(rounds->ledger))
		account->is_in_doubt |= account->state != THREAD_BLOCKED;
}

static void choose_method(struct rounds *rounds, uint64_t now)
{
	bool polls = rounds->can_poll && switch_limit_wants_polling(rounds->limit) &&
		     !rounds->has_birth && now > rounds->last_birth + SETTLING_TIME &&
		     ledger_accounts(rounds->ledger)->count <= POLLED_THREADS_MAX;

	if (polls != rounds->is_polling) {
		switch_limit_pause_records(rounds->limit, polls);
		rounds->resumed_at = polls ? 0 : now;
	} else if (rounds->has_birth && rounds->last_round < rounds->resumed_at + RESUMING_TIME) {
		resume_for_newborns(rounds);
	}
	rounds->is_polling = polls;
	rounds->has_birth = false;
}

/*
 * Drains that divide the interval evenly keep the rounds on time. Each is put off a little at
 * random, so that the polls do not keep in step with the program.
 */
static uint64_t choose_drain_interval(uint64_t poll_interval)
{
	uint64_t part = poll_interval / (1 + poll_interval / BIRTH_LATENCY);

	return part + (uint64_t)random() % (part / 3);
}

/*
 * Polls sample a thread's waits fairly only if their times do not depend on what it is doing. So
 * the interval follows the cost of the rounds slowly.
 */
static uint64_t smooth_interval(uint64_t last, uint64_t wanted, uint64_t elapsed)
{
	double weight = MIN((double)elapsed / SMOOTHING_TIME, 1.0);

	return (uint64_t)((1 - weight) * (double)last + weight * (double)wanted);
}

/* The polls from `first` on stand for time before them, and for time after if their thread ends. */
static void set_reach(struct rounds *rounds, uint64_t reach, change_vec *changes, size_t first)
{
	for (size_t i = first; i < changes->count; i++) {
		struct change *change = &changes->items[i];

		if (change->kind == CHANGE_POLL || change->kind == CHANGE_LAST_POLL)
			change->poll.reach = MAX(rounds->reach, reach);
	}
	rounds->reach = reach;
}

void rounds_run(struct rounds *rounds, uint64_t time, change_vec *changes)
{
	if (time < rounds->next_round && !(rounds->is_polling && rounds->has_birth))
		return;
	uint64_t now = clock_now(rounds->clock), interval = 0;
	uint64_t elapsed = MIN(now - rounds->last_round, rounds->reach);
	size_t first = changes->count;
	bool was_polling = rounds->is_polling;

	choose_method(rounds, now);
	vec_each(account, ledger_accounts(rounds->ledger)) {
		if (rounds->is_polling || was_polling || account->polled_at) {
			interval += poll_thread(rounds, account, changes);
		} else {
			interval += look_at_thread(rounds, account, elapsed, changes);
			refresh_counts(rounds, account, changes);
		}
	}
	interval = MIN(MAX(interval, TIME_PER_LOOK), INTERVAL_MAX);
	if (rounds->is_polling)
		interval = smooth_interval(rounds->interval, interval, elapsed);
	rounds->interval = interval;
	rounds->drain_interval = rounds->is_polling ? choose_drain_interval(interval) : interval;
	set_reach(rounds, interval + LATENESS_MAX, changes, first);
	rounds->last_round = now;
	/* The next drain was timed before this round, so it may be a little early. */
	rounds->next_round = now + interval -
			     (rounds->is_polling ? rounds->drain_interval / 4 : TIME_PER_LOOK / 2);
}

void rounds_finish(const struct rounds *rounds, uint64_t end, change_vec *changes)
{
	if (rounds->is_polling)
		return;
	vec_each(account, ledger_accounts(rounds->ledger)) {
		struct change change = { .kind = CHANGE_LAST_POLL,
					 .thread = account->thread,
					 .time = end };

		if (account->polled_at && polling_read(account, &change) != SNAPSHOT_NO_STACK)
			vec_push(changes, change);
		else
			buffer_release(&change.stack);
	}
}

bool rounds_are_polling(const struct rounds *rounds)
{
	return rounds->is_polling;
}

uint64_t rounds_drain_interval(const struct rounds *rounds)
{
	return rounds->drain_interval;
}

pid_t rounds_refused_tid(const struct rounds *rounds)
{
	return rounds->refused_tid;
}
