#include "polling.h"

#include <unistd.h>

#include "os/file.h"

/* For this long after its last record, a thread that ends unpolled is taken to be as it was. */
#define RECORD_REACH (50 * NS_PER_MS)

bool polling_is_possible(void)
{
	struct procfs_schedule own;

	return procfs_read_schedule(getpid(), &own) && own.runs;
}

bool polling_finds_same_wait(const struct account *account, const struct thread_poll *poll)
{
	return account->polled_at && account->polled.is_blocked &&
	       poll->schedule.runs == account->polled.schedule.runs;
}

/* Returns false if the thread has ended, even if it has not been reaped. */
static bool read_status(pid_t tid, struct thread_poll *poll)
{
	AUTO_FREE char *status = file_read_text("/proc/%d/status", tid);

	if (!status || strstr(status, "\nState:\tZ"))
		return false;
	poll->blocks = procfs_status_number(status, "voluntary_ctxt_switches", 0);
	poll->is_blocked = !strstr(status, "\nState:\tR");
	return true;
}

bool polling_read_counts(struct change *change)
{
	return procfs_read_schedule(change->thread.tid, &change->poll.schedule) &&
	       read_status(change->thread.tid, &change->poll);
}

enum snapshot_result polling_read(const struct account *account, struct change *change)
{
	struct thread_poll *poll = &change->poll;
	pid_t tid = account->thread.tid;

	*poll = account->polled;
	if (!procfs_read_schedule(tid, &poll->schedule))
		return SNAPSHOT_NO_STACK;
	if (polling_finds_same_wait(account, poll))
		return SNAPSHOT_TAKEN;
	if (!read_status(tid, poll))
		return SNAPSHOT_NO_STACK;
	if (!poll->is_blocked)
		return SNAPSHOT_TOO_LATE;
	uint64_t runs = poll->schedule.runs;
	enum snapshot_result result = take_snapshot(account->reporting->forms[THREAD_BLOCKED].event,
						    &account->thread, &change->stack);

	if (!procfs_read_schedule(tid, &poll->schedule))
		return SNAPSHOT_NO_STACK;
	poll->is_blocked = result != SNAPSHOT_TOO_LATE && poll->schedule.runs == runs;
	return !poll->is_blocked	    ? SNAPSHOT_TOO_LATE
	       : result == SNAPSHOT_REFUSED ? SNAPSHOT_REFUSED
					    : SNAPSHOT_TAKEN;
}

/*
 * Takes the time by which one of the scheduler's counts has grown. They grow in steps, up to a tick
 * or a whole wait for a CPU late, so that time may already have been taken for blocked.
 */
static uint64_t take_growth(struct account *account, uint64_t *counted, uint64_t count,
			    uint64_t time)
{
	uint64_t wanted = count - MIN(count, *counted);
	uint64_t taken = account_take_elapsed(account, time, wanted);

	taken += account_take_missed(account, THREAD_BLOCKED, wanted - taken);
	*counted += taken;
	return taken;
}

/* How much of the held sample's period is not yet known to have been running time. */
static uint64_t shortfall(const struct account *account)
{
	return account->unconfirmed - MIN(account->unconfirmed, account->missed[THREAD_RUNNING]);
}

/* The time that a poll stands for. */
static uint64_t span_of(const struct account *account, const struct thread_poll *poll,
			uint64_t time)
{
	return MIN(time - MIN(time, account->polled_at), poll->reach);
}

/* Divides the time since the last poll. Returns the share of a wait that this poll has caught. */
static uint64_t divide_interval(struct account *account, const struct thread_poll *poll,
				uint64_t time)
{
	struct procfs_schedule *counted = &account->polled.schedule;
	uint64_t interval = time - MIN(time, account->polled_at);
	bool was_blocked = account->polled.is_blocked;
	uint64_t waits = MAX(poll->blocks - account->polled.blocks + was_blocked, poll->is_blocked);

	/* If the thread was woken before the last poll, its wait has had that time already. */
	if (was_blocked && poll->schedule.queued > counted->queued + interval)
		counted->queued = poll->schedule.queued - interval;
	uint64_t running = take_growth(account, &counted->running, poll->schedule.running, time);
	uint64_t preempted = take_growth(account, &counted->queued, poll->schedule.queued, time);
	uint64_t blocked = waits ? account_take_elapsed(account, time, UINT64_MAX) : 0;
	uint64_t share = waits > 1 ? span_of(account, poll, time) / 2 : blocked;

	account_count(account, THREAD_RUNNING, running, time);
	/* The clock includes time that interrupts and a hypervisor take. The count may not. */
	account_count(account, THREAD_RUNNING,
		      account_take_elapsed(account, time, shortfall(account)), time);
	account_report_run(account, time);
	account->missed[THREAD_BLOCKED] += blocked;
	if (was_blocked) {
		account->waited += account_take_missed(account, THREAD_BLOCKED,
						       MAX(share, account->round_interval));
		account_advance(account, time);
		account_forget_wait(account, time);
	}
	if (waits) {
		account_forget_run(account, time);
		account->reserve = RESERVED_ROUNDS * span_of(account, poll, time);
	}
	account_count(account, THREAD_PREEMPTED, preempted, time);
	/* This is the guess for a runnable thread, if it ends before the next poll. */
	account->state = preempted >= running ? THREAD_PREEMPTED : THREAD_RUNNING;
	return share;
}

void polling_set_counts(struct account *account, const struct change *change)
{
	if (account->state != THREAD_BLOCKED)
		account_advance(account, change->time);
	account->polled.schedule = change->poll.schedule;
	account->polled.blocks = change->poll.blocks;
	/* The count will grow by the whole of this wait for a CPU, when it is over. */
	if (account->state == THREAD_PREEMPTED)
		account->polled.schedule.queued +=
			change->time - MIN(change->time, account->entered);
	account->counts_read_at = change->time;
}

static void begin_polling(struct account *account, const struct change *change)
{
	account_advance(account, change->time);
	polling_set_counts(account, change);
	if (account->state == THREAD_BLOCKED)
		account->state = THREAD_RUNNING;
	account_forget_wait(account, change->time);
}

void polling_take_over(struct account *account, uint64_t time)
{
	/* A wait that has no stack yet is left for the poll to find as a new one. */
	bool is_unseen = account_needs_snapshot(account);

	if (is_unseen)
		account->polled.blocks--;
	else
		account_advance(account, time);
	account->polled_at = time;
	account->polled.reach = RECORD_REACH;
	account->polled.is_blocked = account->state == THREAD_BLOCKED && !is_unseen;
	if (!account->polled.is_blocked)
		account_forget_wait(account, time);
}

static void apply_poll(struct account *account, struct change *change)
{
	const struct thread_poll *poll = &change->poll;
	uint64_t share = 0, span = 0;

	account->polled.reach = poll->reach;
	if (polling_finds_same_wait(account, poll)) {
		account_report_run(account, change->time);
		account->waited += account_take_elapsed(account, change->time, UINT64_MAX);
		account->round_interval = 0;
		return;
	}
	if (account->polled_at) {
		span = span_of(account, poll, change->time);
		share = divide_interval(account, poll, change->time);
	} else {
		begin_polling(account, change);
	}
	account->polled.schedule.runs = poll->schedule.runs;
	account->polled.blocks = poll->blocks;
	account->polled.is_blocked = poll->is_blocked;
	account->is_in_doubt = false;
	if (poll->is_blocked) {
		account->state = THREAD_BLOCKED;
		change_take_stack(change, &account->wait_stack);
		account->waited = account_take_missed(account, THREAD_BLOCKED, share);
		account->round_interval = span - MIN(span, account->waited);
	}
}

/*
 * A sample's period may have begun long before the polls, or in another thread, so the next poll
 * says how much it weighs. This reports it without that, on the clock's word.
 */
static void trust_clock(struct account *account, uint64_t time)
{
	uint64_t *counted = &account->polled.schedule.running;

	account->missed[THREAD_RUNNING] +=
		take_growth(account, counted, *counted + shortfall(account), time);
	account_report_run(account, time);
}

void polling_settle(struct account *account, uint64_t time)
{
	trust_clock(account, time);
	uint64_t guessed = account_take_elapsed(
		account, MIN(time, account->polled_at + account->polled.reach), UINT64_MAX);

	account_count(account, account->state, account->waited + guessed, time);
	account->waited = 0;
	account->missed[THREAD_BLOCKED] += account_take_elapsed(account, time, UINT64_MAX);
}

/* Stacks must be reported before an exec, while the mappings that explain them are in force. */
static void leave_program(struct account *account, uint64_t time)
{
	trust_clock(account, time);
	if (account->state == THREAD_BLOCKED)
		polling_settle(account, time);
	account_forget_wait(account, time);
	account_forget_run(account, time);
}

void polling_apply(struct account *account, struct change *change)
{
	if (change->kind == CHANGE_CLOCK_SAMPLE) {
		trust_clock(account, change->time);
		account_hold_run(account, change);
	} else if (change->kind == CHANGE_EXEC) {
		leave_program(account, change->time - 1);
	} else if (change->kind == CHANGE_POLL) {
		apply_poll(account, change);
		account->polled_at = change->time;
	} else if (change->kind == CHANGE_LAST_POLL) {
		bool has_run = change->poll.schedule.runs != account->polled.schedule.runs;

		apply_poll(account, change);
		account->polled_at = 0;
		account->counts_read_at = change->time;
		if (account->state == THREAD_PREEMPTED && has_run)
			account->state = THREAD_RUNNING; /* until a switch says otherwise */
	}
}
