#include "account.h"

/* Preemptions that share a stack are reported together, until they add up to this. */
#define SHORT_PREEMPTION NS_PER_MS

void account_release(struct account *account)
{
	buffer_release(&account->wait_stack);
	buffer_release(&account->run_stack);
}

uint64_t account_take_elapsed(struct account *account, uint64_t time, uint64_t wanted)
{
	uint64_t taken = MIN(wanted, time - MIN(time, account->since));

	account->since += taken;
	return taken;
}

uint64_t account_take_missed(struct account *account, enum thread_state state, uint64_t wanted)
{
	uint64_t taken = MIN(wanted, account->missed[state]);

	account->missed[state] -= taken;
	return taken;
}

static void report(const struct account *account, enum thread_state state, struct bytes stack,
		   uint64_t time, uint64_t period)
{
	const struct sample_form *form = &account->reporting->forms[state];

	if (period && form->event)
		add_timed_sample(form, &account->thread, stack, time, period,
				 account->reporting->out);
}

static void report_preemptions(struct account *account, uint64_t time)
{
	report(account, THREAD_PREEMPTED, buffer_bytes(&account->run_stack), time,
	       account->preempted);
	account->preempted = 0;
}

void account_count(struct account *account, enum thread_state state, uint64_t length, uint64_t time)
{
	if (state != THREAD_RUNNING && account->wait_stack.size) {
		report(account, state, buffer_bytes(&account->wait_stack), time, length);
	} else if (state == THREAD_PREEMPTED && account->run_stack.size) {
		account->preempted += length;
		if (account->preempted >= SHORT_PREEMPTION)
			report_preemptions(account, time);
	} else {
		account->missed[state] += length;
	}
}

void account_advance(struct account *account, uint64_t time)
{
	uint64_t elapsed = account_take_elapsed(account, time, UINT64_MAX);

	if (account->state == THREAD_RUNNING)
		account->polled.schedule.running += elapsed;
	else if (account->state == THREAD_PREEMPTED)
		account->polled.schedule.queued += elapsed;
	account_count(account, account->state, account->waited + elapsed, time);
	account->waited = 0;
}

void account_forget_wait(struct account *account, uint64_t time)
{
	buffer_release(&account->wait_stack);
	account->missed[THREAD_BLOCKED] += account->waited;
	account->waited = account->round_interval = 0;
	account->is_unreadable = false;
	account->entered = time;
}

void account_forget_run(struct account *account, uint64_t time)
{
	report_preemptions(account, time);
	buffer_release(&account->run_stack);
}

void account_hold_run(struct account *account, struct change *sample)
{
	account_forget_run(account, sample->time);
	change_take_stack(sample, &account->run_stack);
	account->unconfirmed = account->reporting->clock_period = sample->period;
}

/* The clock also runs during a part of each switch, which is why it can be ahead. */
void account_report_run(struct account *account, uint64_t time)
{
	report(account, THREAD_RUNNING, buffer_bytes(&account->run_stack), time,
	       account_take_missed(account, THREAD_RUNNING, account->unconfirmed));
	account->unconfirmed = 0;
}

void account_report_leftovers(struct account *account, uint64_t time, bool is_final)
{
	const uint64_t reserves[THREAD_STATES] = {
		[THREAD_RUNNING] = RESERVED_ROUNDS * account->reporting->clock_period,
		[THREAD_BLOCKED] = account->reserve,
	};

	account->reserve = 0;
	account_count(account, THREAD_BLOCKED, account->waited, time);
	account->waited = 0;
	report_preemptions(account, time);
	for (enum thread_state state = 0; state < THREAD_STATES; state++) {
		uint64_t kept = is_final ? 0 : reserves[state];

		if (account->missed[state] > kept)
			report(account, state, bytes_of(NULL, 0), time,
			       account_take_missed(account, state, account->missed[state] - kept));
	}
}
