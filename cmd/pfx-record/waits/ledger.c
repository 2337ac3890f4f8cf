#include "ledger.h"

#include "polling.h"

struct ledger {
	struct reporting reporting;
	uint64_t start;	   /* UINT64_MAX before CHANGE_START */
	uint64_t loss_end; /* of the latest loss */
	bool can_poll;
	bool is_polling; /* the latest poll was not a last one */
	account_vec accounts;
	struct map by_tid; /* an index in `accounts`, plus one */
};

struct ledger *ledger_create(const struct sample_form *forms, struct buffer *out)
{
	struct ledger *ledger = xcalloc(1, sizeof(*ledger));

	*ledger = (struct ledger){ .start = UINT64_MAX,
				   .can_poll = polling_is_possible(),
				   .reporting.out = out };
	memcpy(ledger->reporting.forms, forms, sizeof(ledger->reporting.forms));
	return ledger;
}

void ledger_destroy(struct ledger *ledger)
{
	if (!ledger)
		return;
	vec_each(account, &ledger->accounts)
		account_release(account);
	vec_release(&ledger->accounts);
	map_release(&ledger->by_tid);
	free(ledger);
}

/* Its index plus one, or 0 if the thread has none. */
static size_t account_number(const struct ledger *ledger, pid_t tid)
{
	return map_get(&ledger->by_tid, tid, 0);
}

static struct account *open_account(struct ledger *ledger, struct thread_ids thread,
				    enum thread_state state, uint64_t time)
{
	vec_push(&ledger->accounts, (struct account){ .reporting = &ledger->reporting,
						      .thread = thread,
						      .state = state,
						      .entered = time,
						      .since = MAX(time, ledger->start) });
	map_put(&ledger->by_tid, thread.tid, 0, ledger->accounts.count);
	return &vec_last(&ledger->accounts);
}

/*
 * The scheduler's counts begin at 0, so a birth is as good as a poll. Threads that end before the
 * next one are taken as blocked: they may be many, and only a few can have run.
 */
static void poll_from_birth(struct ledger *ledger, struct thread_ids thread, uint64_t birth)
{
	open_account(ledger, thread, THREAD_BLOCKED, birth)->polled_at = birth;
}

void ledger_add_thread(struct ledger *ledger, struct thread_ids thread, uint64_t birth)
{
	if (ledger_has_thread(ledger, thread.tid))
		return;
	if (ledger->can_poll && birth > ledger->start)
		poll_from_birth(ledger, thread, birth);
	else
		open_account(ledger, thread, THREAD_BLOCKED, birth)->is_in_doubt = true;
}

bool ledger_has_thread(const struct ledger *ledger, pid_t tid)
{
	return account_number(ledger, tid);
}

account_vec *ledger_accounts(struct ledger *ledger)
{
	return &ledger->accounts;
}

/* A record shows that the thread was in this state, which overrules the account. */
static void correct_state(struct account *account, enum thread_state state)
{
	if (account->state != state)
		account_forget_wait(account, account->since);
	account->state = state;
}

static void begin_wait(struct account *account, enum thread_state state, uint64_t time)
{
	correct_state(account, THREAD_RUNNING);
	account_advance(account, time);
	if (state == THREAD_BLOCKED)
		account_forget_run(account, time);
	account->state = state;
	account->entered = time;
	account->polled.blocks += state == THREAD_BLOCKED;
	account->is_unreadable = false;
	account->is_in_doubt |= account->may_be_exiting;
}

static void end_wait(struct account *account, uint64_t time)
{
	uint64_t length = time - MIN(time, account->entered);

	if (account->state == THREAD_RUNNING)
		correct_state(account, THREAD_PREEMPTED);
	account->is_restless |= account->state == THREAD_BLOCKED &&
				(!account->wait_stack.size || length < account->round_interval);
	if (length < account->round_interval) {
		account->since -= account_take_missed(account, THREAD_BLOCKED,
						      account->round_interval - length);
		account->reserve = RESERVED_ROUNDS * account->round_interval;
	}
	account_advance(account, time);
	account_forget_wait(account, time);
	account->state = THREAD_RUNNING;
	account->polled.schedule.runs++;
}

/* Counts the rest of the time of a thread that is followed no further. */
static void settle(struct account *account, uint64_t time)
{
	if (account->polled_at)
		polling_settle(account, time);
	else
		account_advance(account, time);
}

/* Readers must still know the thread at its last samples, so those come just before `time`. */
static void close_account(struct ledger *ledger, struct account *account, uint64_t time)
{
	account_report_leftovers(account, time - 1, true);
	account_release(account);
	map_remove(&ledger->by_tid, account->thread.tid, 0);
	*account = ledger->accounts.items[--ledger->accounts.count];
	size_t index = account - ledger->accounts.items;

	if (index < ledger->accounts.count)
		map_put(&ledger->by_tid, account->thread.tid, 0, index + 1);
}

/* A thread that calls exec takes the tid of its leader, and no record ends its former one. */
static void close_former_tid(struct ledger *ledger, const struct change *exec)
{
	for (size_t i = ledger->accounts.count; i--;) {
		struct account *account = &ledger->accounts.items[i];

		if (account->thread.pid == exec->thread.pid &&
		    account->thread.tid != exec->thread.tid) {
			settle(account, exec->time - 1);
			close_account(ledger, account, exec->time);
		}
	}
}

/* Switches were not recorded until now, so no thread's state is known. */
static void apply_start(struct ledger *ledger, uint64_t time)
{
	ledger->start = time;
	vec_each(account, &ledger->accounts) {
		account_forget_wait(account, time);
		account->state = THREAD_BLOCKED;
		account->since = time;
		account->counts_read_at = account->polled_at = 0;
		account->is_in_doubt = true;
	}
}

/* For a thread that has ended by now, the records that are left say more than a poll can. */
static bool can_be_polled(const struct ledger *ledger, pid_t tid)
{
	return ledger->can_poll && !procfs_read_stat(tid).is_exiting;
}

/* Any thread may have run, blocked elsewhere or ended while records were lost. */
static void apply_loss(struct ledger *ledger, const struct change *change)
{
	ledger->loss_end = change->other_time;
	vec_each(account, &ledger->accounts) {
		if (!account->polled_at && account->counts_read_at &&
		    can_be_polled(ledger, account->thread.tid))
			polling_take_over(account, change->time);
		if (account->polled_at)
			continue;
		if (account->wait_stack.size)
			account_advance(account, change->time);
		account_forget_wait(account, change->other_time);
		account_forget_run(account, change->time);
		account->is_in_doubt = true;
	}
}

/* What a round has seen counts only if the thread was in one wait all the while. */
static void apply_look(struct account *account, struct change *change)
{
	if (account->state != THREAD_BLOCKED || account->wait_stack.size ||
	    account->entered > change->other_time)
		return;
	if (change->kind == CHANGE_SNAPSHOT) {
		change_take_stack(change, &account->wait_stack);
		account->round_interval = change->period;
		return;
	}
	account_advance(account, change->time);
	account->missed[THREAD_PREEMPTED] +=
		account_take_missed(account, THREAD_BLOCKED, change->period);
}

static void follow_switches(struct account *account, struct change *change)
{
	switch (change->kind) {
	case CHANGE_SWITCH_IN:
		end_wait(account, change->time);
		break;
	case CHANGE_BLOCK:
	case CHANGE_PREEMPT:
		account->thread.cpu = change->thread.cpu;
		begin_wait(account,
			   change->kind == CHANGE_BLOCK ? THREAD_BLOCKED : THREAD_PREEMPTED,
			   change->time);
		break;
	case CHANGE_CLOCK_SAMPLE:
		correct_state(account, THREAD_RUNNING);
		account_advance(account, change->time);
		account_hold_run(account, change);
		account_report_run(account, change->time);
		break;
	case CHANGE_SWITCH_SAMPLE:
		correct_state(account, THREAD_RUNNING);
		change_take_stack(change, &account->wait_stack);
		break;
	case CHANGE_SNAPSHOT:
	case CHANGE_WOKEN:
		apply_look(account, change);
		break;
	case CHANGE_LAST_POLL: /* without a first one */
		if (change->poll.is_blocked && account->state != THREAD_BLOCKED)
			begin_wait(account, THREAD_BLOCKED, change->time);
		account->is_in_doubt = true;
		break;
	case CHANGE_COUNTS:
		polling_set_counts(account, change);
		break;
	case CHANGE_FOUND_RUNNABLE:
		if (account->state == THREAD_BLOCKED)
			correct_state(account, THREAD_RUNNING);
		break;
	case CHANGE_FOUND_BLOCKED:
		if (account->state != THREAD_BLOCKED)
			begin_wait(account, THREAD_BLOCKED, change->time);
		break;
	default:
		break;
	}
}

static void apply_to_account(struct ledger *ledger, struct account *account, struct change *change)
{
	enum change_kind kind = change->kind;

	if (kind == CHANGE_EXIT) {
		if (!account->polled_at)
			correct_state(account, THREAD_RUNNING);
		settle(account, change->time - 1);
	}
	/* A fork shows that the exit of the last thread with this tid was lost. */
	if (kind == CHANGE_EXIT || kind == CHANGE_FOUND_GONE || kind == CHANGE_FORK)
		close_account(ledger, account, change->time);
	else if (kind == CHANGE_POLL || account->polled_at)
		polling_apply(account, change);
	else
		follow_switches(account, change);
}

static void open_for_fork(struct ledger *ledger, const struct change *fork)
{
	if (ledger->is_polling ||
	    (fork->time < ledger->loss_end && can_be_polled(ledger, fork->thread.tid)))
		poll_from_birth(ledger, fork->thread, fork->time);
	else
		open_account(ledger, fork->thread, THREAD_PREEMPTED, fork->time)->counts_read_at =
			fork->time;
}

void ledger_apply(struct ledger *ledger, struct change *change)
{
	enum change_kind kind = change->kind;

	if (kind == CHANGE_START)
		apply_start(ledger, change->time);
	else if (kind == CHANGE_LOSS)
		apply_loss(ledger, change);
	else if (kind == CHANGE_EXEC)
		close_former_tid(ledger, change);
	else if (kind == CHANGE_POLL || kind == CHANGE_LAST_POLL)
		ledger->is_polling = kind == CHANGE_POLL;
	if (kind == CHANGE_LAST_POLL && change->time < ledger->loss_end)
		change->kind = CHANGE_POLL;
	if (!account_number(ledger, change->thread.tid) && change_shows_life(change)) {
		struct account *account =
			open_account(ledger, change->thread, THREAD_RUNNING, change->time);

		/* The last switch of a thread that has been reaped has no tid. */
		account->is_in_doubt = account->may_be_exiting = kind != CHANGE_EXEC;
	}
	size_t number = account_number(ledger, change->thread.tid);

	if (number)
		apply_to_account(ledger, &ledger->accounts.items[number - 1], change);
	if (kind == CHANGE_FORK)
		open_for_fork(ledger, change);
}

void ledger_report(struct ledger *ledger, uint64_t time, bool is_final)
{
	vec_each(account, &ledger->accounts) {
		if (is_final)
			settle(account, time);
		else if (!account_needs_snapshot(account) && !account->is_in_doubt &&
			 !account->polled_at)
			account_advance(account, time);
		account_report_leftovers(account, time, is_final);
	}
}
