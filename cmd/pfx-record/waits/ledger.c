#include "ledger.h"

#include "os/procfs.h"

/* Preemptions that share a stack are reported together, until they add up to this. */
#define SHORT_PREEMPTION NS_PER_MS

/* Chance decides how many short waits a round catches. Over this many, it evens out. */
enum { RESERVED_ROUNDS = 8 };

struct account {
	struct thread_ids thread;
	enum thread_state state;
	uint64_t entered; /* when it came into that state */
	uint64_t since;	  /* the time before this has been counted */
	bool is_in_doubt; /* no record has shown its state, or some were lost since */
	/* Its fork was not seen. With -a, these may be its last switches, after its exit. */
	bool may_be_exiting;

	struct buffer wait_stack; /* of the wait that it is in, or is about to begin */
	uint64_t round_interval;  /* that this stack stands for, if it is a snapshot */
	bool is_unreadable;	  /* no snapshot can be had of this wait */

	struct buffer run_stack; /* the clock's last sample since the thread was blocked */
	uint64_t preempted;	 /* time to be reported with that stack */

	uint64_t missed[THREAD_STATES]; /* time that has no stack so far */
	uint64_t reserve; /* how much of the blocked time is kept for the next snapshots */
	bool is_restless; /* since the last round, it has left a wait that had no sample */
};

struct ledger {
	struct sample_form forms[THREAD_STATES];
	uint64_t start; /* UINT64_MAX before CHANGE_START */
	uint64_t clock_period;
	struct buffer *out;
	VEC(struct account) accounts;
	struct map by_tid; /* an index in `accounts`, plus one */
};

struct ledger *ledger_create(const struct sample_form *forms, struct buffer *out)
{
	struct ledger *ledger = xcalloc(1, sizeof(*ledger));

	*ledger = (struct ledger){ .start = UINT64_MAX, .out = out };
	memcpy(ledger->forms, forms, sizeof(ledger->forms));
	return ledger;
}

static void account_release(struct account *account)
{
	buffer_release(&account->wait_stack);
	buffer_release(&account->run_stack);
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

static struct account *find_account(struct ledger *ledger, pid_t tid)
{
	uint64_t number = map_get(&ledger->by_tid, tid, 0);

	return number ? &ledger->accounts.items[number - 1] : NULL;
}

static struct account *open_account(struct ledger *ledger, struct thread_ids thread,
				    enum thread_state state, uint64_t time)
{
	vec_push(&ledger->accounts, (struct account){ .thread = thread,
						      .state = state,
						      .entered = time,
						      .since = MAX(time, ledger->start) });
	map_put(&ledger->by_tid, thread.tid, 0, ledger->accounts.count);
	return &vec_last(&ledger->accounts);
}

void ledger_add_thread(struct ledger *ledger, struct thread_ids thread)
{
	if (!map_get(&ledger->by_tid, thread.tid, 0))
		open_account(ledger, thread, THREAD_BLOCKED, 0);
}

size_t ledger_thread_count(const struct ledger *ledger)
{
	return ledger->accounts.count;
}

static void report(struct ledger *ledger, const struct account *account, enum thread_state state,
		   struct bytes stack, uint64_t time, uint64_t period)
{
	if (period && ledger->forms[state].event)
		add_timed_sample(&ledger->forms[state], &account->thread, stack, time, period,
				 ledger->out);
}

static void report_preemptions(struct ledger *ledger, struct account *account, uint64_t time)
{
	report(ledger, account, THREAD_PREEMPTED, buffer_bytes(&account->run_stack), time,
	       account->preempted);
	account->preempted = 0;
}

/* Counts the time up to `time` for the thread's state. */
static void advance(struct ledger *ledger, struct account *account, uint64_t time)
{
	uint64_t elapsed = time - MIN(time, account->since);

	account->since += elapsed;
	if (account->state != THREAD_RUNNING && account->wait_stack.size) {
		report(ledger, account, account->state, buffer_bytes(&account->wait_stack), time,
		       elapsed);
	} else if (account->state == THREAD_PREEMPTED && account->run_stack.size) {
		account->preempted += elapsed;
		if (account->preempted >= SHORT_PREEMPTION)
			report_preemptions(ledger, account, time);
	} else {
		account->missed[account->state] += elapsed;
	}
}

static void forget_wait(struct account *account, uint64_t time)
{
	buffer_release(&account->wait_stack);
	account->round_interval = 0;
	account->is_unreadable = false;
	account->entered = time;
}

static void forget_run(struct ledger *ledger, struct account *account, uint64_t time)
{
	report_preemptions(ledger, account, time);
	buffer_release(&account->run_stack);
}

/* A record shows that the thread was in this state, which overrules the account. */
static void correct_state(struct account *account, enum thread_state state)
{
	if (account->state != state)
		forget_wait(account, account->since);
	account->state = state;
}

static void begin_wait(struct ledger *ledger, struct account *account, enum thread_state state,
		       uint64_t time)
{
	correct_state(account, THREAD_RUNNING);
	advance(ledger, account, time);
	if (state == THREAD_BLOCKED)
		forget_run(ledger, account, time);
	account->state = state;
	account->entered = time;
	account->is_unreadable = false;
	account->is_in_doubt |= account->may_be_exiting;
}

static uint64_t take_missed(struct account *account, enum thread_state state, uint64_t wanted)
{
	uint64_t taken = MIN(wanted, account->missed[state]);

	account->missed[state] -= taken;
	return taken;
}

static void end_wait(struct ledger *ledger, struct account *account, uint64_t time)
{
	uint64_t length = time - MIN(time, account->entered);

	if (account->state == THREAD_RUNNING)
		correct_state(account, THREAD_PREEMPTED);
	account->is_restless |= account->state == THREAD_BLOCKED &&
				(!account->wait_stack.size || length < account->round_interval);
	if (length < account->round_interval) {
		account->since -=
			take_missed(account, THREAD_BLOCKED, account->round_interval - length);
		account->reserve = RESERVED_ROUNDS * account->round_interval;
	}
	advance(ledger, account, time);
	forget_wait(account, time);
	account->state = THREAD_RUNNING;
}

/* Some time is kept for the samples and snapshots to come, if they can still account for it. */
static void report_leftovers(struct ledger *ledger, struct account *account, uint64_t time,
			     bool is_final)
{
	const uint64_t reserves[THREAD_STATES] = {
		[THREAD_RUNNING] = 2 * ledger->clock_period, [THREAD_BLOCKED] = account->reserve
	};

	account->reserve = 0;
	report_preemptions(ledger, account, time);
	for (enum thread_state state = 0; state < THREAD_STATES; state++) {
		uint64_t kept = is_final ? 0 : reserves[state];

		if (account->missed[state] > kept)
			report(ledger, account, state, bytes_of(NULL, 0), time,
			       take_missed(account, state, account->missed[state] - kept));
	}
}

static void close_account(struct ledger *ledger, struct account *account, uint64_t time)
{
	report_leftovers(ledger, account, time, true);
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
			advance(ledger, account, exec->time - 1);
			close_account(ledger, account, exec->time - 1);
		}
	}
}

/* Switches were not recorded until now, so no thread's state is known. */
static void apply_start(struct ledger *ledger, uint64_t time)
{
	ledger->start = time;
	vec_each(account, &ledger->accounts) {
		forget_wait(account, time);
		account->state = THREAD_BLOCKED;
		account->since = time;
		account->is_in_doubt = true;
	}
}

/* Any thread may have run, blocked elsewhere or ended while records were lost. */
static void apply_loss(struct ledger *ledger, const struct change *change)
{
	vec_each(account, &ledger->accounts) {
		if (account->wait_stack.size)
			advance(ledger, account, change->time);
		forget_wait(account, change->other_time);
		forget_run(ledger, account, change->time);
		account->is_in_doubt = true;
	}
}

static void take_stack(struct buffer *to, struct change *change)
{
	buffer_release(to);
	*to = change->stack;
	change->stack = (struct buffer){};
}

/* The clock also runs during a part of each switch, so a sample may weigh less than its period. */
static void apply_clock_sample(struct ledger *ledger, struct account *account,
			       struct change *change)
{
	correct_state(account, THREAD_RUNNING);
	advance(ledger, account, change->time);
	forget_run(ledger, account, change->time);
	take_stack(&account->run_stack, change);
	report(ledger, account, THREAD_RUNNING, buffer_bytes(&account->run_stack), change->time,
	       take_missed(account, THREAD_RUNNING, change->period));
	ledger->clock_period = change->period;
}

/* What a round has seen counts only if the thread was in one wait all the while. */
static void apply_look(struct ledger *ledger, struct account *account, struct change *change)
{
	if (account->state != THREAD_BLOCKED || account->wait_stack.size ||
	    account->entered > change->other_time)
		return;
	if (change->kind == CHANGE_SNAPSHOT) {
		take_stack(&account->wait_stack, change);
		account->round_interval = change->period;
		return;
	}
	advance(ledger, account, change->time);
	account->missed[THREAD_PREEMPTED] += take_missed(account, THREAD_BLOCKED, change->period);
}

static void apply_to_account(struct ledger *ledger, struct account *account, struct change *change)
{
	switch (change->kind) {
	case CHANGE_SWITCH_IN:
		end_wait(ledger, account, change->time);
		break;
	case CHANGE_BLOCK:
	case CHANGE_PREEMPT:
		account->thread.cpu = change->thread.cpu;
		begin_wait(ledger, account,
			   change->kind == CHANGE_BLOCK ? THREAD_BLOCKED : THREAD_PREEMPTED,
			   change->time);
		break;
	case CHANGE_EXIT:
		correct_state(account, THREAD_RUNNING);
		advance(ledger, account, change->time);
		/* Readers must still know the thread when they come to its last samples. */
		close_account(ledger, account, change->time - 1);
		break;
	case CHANGE_CLOCK_SAMPLE:
		apply_clock_sample(ledger, account, change);
		break;
	case CHANGE_SWITCH_SAMPLE:
		correct_state(account, THREAD_RUNNING);
		take_stack(&account->wait_stack, change);
		break;
	case CHANGE_SNAPSHOT:
	case CHANGE_WOKEN:
		apply_look(ledger, account, change);
		break;
	case CHANGE_FOUND_RUNNABLE:
		if (account->state == THREAD_BLOCKED)
			correct_state(account, THREAD_RUNNING);
		break;
	case CHANGE_FOUND_BLOCKED:
		if (account->state != THREAD_BLOCKED)
			begin_wait(ledger, account, THREAD_BLOCKED, change->time);
		break;
	case CHANGE_FOUND_GONE:
	case CHANGE_FORK: /* the exit of the last thread with this tid was lost */
		close_account(ledger, account, change->time - 1);
		break;
	default:
		break;
	}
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
	struct account *account = find_account(ledger, change->thread.tid);

	if (!account &&
	    (kind == CHANGE_SWITCH_IN || kind == CHANGE_BLOCK || kind == CHANGE_PREEMPT ||
	     kind == CHANGE_EXEC || kind == CHANGE_CLOCK_SAMPLE || kind == CHANGE_SWITCH_SAMPLE)) {
		account = open_account(ledger, change->thread, THREAD_RUNNING, change->time);
		account->may_be_exiting = kind != CHANGE_EXEC;
	}
	if (account)
		apply_to_account(ledger, account, change);
	if (kind == CHANGE_FORK)
		open_account(ledger, change->thread, THREAD_PREEMPTED, change->time);
}

static bool needs_snapshot(const struct account *account)
{
	return account->state == THREAD_BLOCKED && !account->wait_stack.size &&
	       !account->is_unreadable;
}

void ledger_report(struct ledger *ledger, uint64_t time, bool is_final)
{
	vec_each(account, &ledger->accounts) {
		if (is_final || !(needs_snapshot(account) || account->is_in_doubt))
			advance(ledger, account, time);
		report_leftovers(ledger, account, time, is_final);
	}
}

static enum change_kind find_state(pid_t tid)
{
	char state = procfs_read_stat(tid).state;

	return state == 'R'		      ? CHANGE_FOUND_RUNNABLE
	       : state == 'Z' || state == 'X' ? CHANGE_FOUND_GONE
					      : CHANGE_FOUND_BLOCKED;
}

struct inspection ledger_inspect(struct ledger *ledger, clockid_t clock, uint64_t interval,
				 change_vec *changes)
{
	struct inspection inspection = {};

	vec_each(account, &ledger->accounts) {
		/* The records are some time old, and a restless thread may be in its next wait. */
		bool wants_snapshot = needs_snapshot(account) || account->is_restless;

		account->is_restless = false;
		if (!wants_snapshot && !account->is_in_doubt)
			continue;
		struct change change = { .thread = account->thread, .time = clock_now(clock) };

		inspection.threads++;
		if (account->is_in_doubt) {
			change.kind = find_state(account->thread.tid);
			vec_push(changes, change);
			account->is_in_doubt = change.kind == CHANGE_FOUND_GONE;
		}
		if (!wants_snapshot)
			continue;
		enum snapshot_result result = take_snapshot(ledger->forms[THREAD_BLOCKED].event,
							    &account->thread, &change.stack);

		account->is_unreadable = result == SNAPSHOT_REFUSED || result == SNAPSHOT_NO_STACK;
		account->is_in_doubt = account->is_unreadable;
		if (result == SNAPSHOT_REFUSED &&
		    find_state(account->thread.tid) != CHANGE_FOUND_GONE)
			inspection.refused_tid = account->thread.tid;
		if (!account->is_unreadable) {
			change.kind = result == SNAPSHOT_TAKEN ? CHANGE_SNAPSHOT : CHANGE_WOKEN;
			change.period = interval;
			change.other_time = change.time;
			change.time = clock_now(clock);
			vec_push(changes, change);
		}
	}
	return inspection;
}
