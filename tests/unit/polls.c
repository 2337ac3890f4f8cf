/* Polls a simulated thread, also after losses, and compares the ledger's report with the truth. */
#include <unistd.h>

#include "../../cmd/pfx-record/waits/lost_births.h"
#include "check.h"

#define PHASES(...) ((const struct phase[]){ __VA_ARGS__, {} })

enum { STACKS = 3, INTERVAL_MS = 25, CLOCK_PERIOD_MS = 91 };

/* A stack is a number here, and 0 is none. A thread runs after each wait, if only for no time. */
struct phase {
	enum thread_state state;
	unsigned stack, milliseconds;
};

struct simulation {
	struct ledger *ledger;
	struct buffer out;
	pid_t tid;
	struct thread_poll counts;
	uint64_t now, next_poll, ran_ms;
	uint64_t spent[THREAD_STATES][STACKS], reported[THREAD_STATES][STACKS];
};

/* As far as this test reads it. */
struct fake_sample {
	struct perf_event_header header;
	uint64_t id, ip, thread, time, period;
};

static void apply(struct simulation *simulation, struct change change, unsigned stack)
{
	struct fake_sample sample = { .header.size = sizeof(sample), .ip = stack };

	change.time = simulation->now;
	change.thread.tid = simulation->tid;
	if (stack)
		buffer_add_bytes(&change.stack, bytes_of(&sample, sizeof(sample)));
	ledger_apply(simulation->ledger, &change);
	buffer_release(&change.stack);
}

static void poll_if_due(struct simulation *simulation, const struct phase *phase)
{
	struct thread_poll poll = simulation->counts;

	if (simulation->now < simulation->next_poll)
		return;
	poll.is_blocked = phase->state == THREAD_BLOCKED;
	poll.reach = 3 * INTERVAL_MS * NS_PER_MS;
	apply(simulation, (struct change){ .kind = CHANGE_POLL, .poll = poll },
	      poll.is_blocked ? phase->stack : 0);
	simulation->next_poll = simulation->now + (INTERVAL_MS - 4 + random_below(9)) * NS_PER_MS;
}

static void go_through(struct simulation *simulation, const struct phase *phase)
{
	struct procfs_schedule *schedule = &simulation->counts.schedule;
	uint64_t length = phase->milliseconds * NS_PER_MS;

	simulation->counts.blocks += phase->state == THREAD_BLOCKED;
	for (unsigned i = 0; i < phase->milliseconds; i++) {
		poll_if_due(simulation, phase);
		simulation->now += NS_PER_MS;
		if (phase->state != THREAD_RUNNING)
			continue;
		schedule->running += NS_PER_MS;
		/* The first period began before the simulation. */
		if (simulation->ran_ms++ % CLOCK_PERIOD_MS == 0)
			apply(simulation,
			      (struct change){ .kind = CHANGE_CLOCK_SAMPLE,
					       .period = CLOCK_PERIOD_MS * NS_PER_MS },
			      phase->stack);
	}
	schedule->queued += phase->state == THREAD_PREEMPTED ? length : 0;
	schedule->runs += phase->state != THREAD_RUNNING;
	simulation->spent[phase->state][phase->stack] += length;
}

/* After a loss, the ledger asks /proc whether the thread with this tid is alive. */
static void begin(struct simulation *simulation, pid_t tid)
{
	static const struct event event = { .attr.sample_type = PERF_SAMPLE_IDENTIFIER |
								PERF_SAMPLE_IP | PERF_SAMPLE_TID |
								PERF_SAMPLE_TIME |
								PERF_SAMPLE_PERIOD,
					    .attr.sample_id_all = true };
	struct sample_form forms[THREAD_STATES];

	for (enum thread_state state = 0; state < THREAD_STATES; state++)
		forms[state] = (struct sample_form){ .event = &event, .id = state };
	*simulation = (struct simulation){ .tid = tid, .now = NS_PER_MS };
	simulation->ledger = ledger_create(forms, &simulation->out);
	apply(simulation, (struct change){ .kind = CHANGE_START }, 0);
}

static void finish(struct simulation *simulation)
{
	struct fake_sample sample;

	ledger_report(simulation->ledger, simulation->now, true);
	for (size_t at = 0; at < simulation->out.size; at += sample.header.size) {
		memcpy(&sample, simulation->out.data + at, sizeof(sample));
		simulation->reported[sample.id][sample.ip] += sample.period;
	}
	ledger_destroy(simulation->ledger);
	buffer_release(&simulation->out);
}

static struct simulation simulate(const struct phase *phases, unsigned cycles)
{
	struct simulation simulation;

	begin(&simulation, getpid());
	apply(&simulation, (struct change){ .kind = CHANGE_FORK }, 0);
	while (cycles--)
		for (const struct phase *phase = phases; phase->milliseconds; phase++)
			go_through(&simulation, phase);
	finish(&simulation);
	return simulation;
}

/* A thread blocks just before a loss. Returns the time of the wait that a poll finds after it. */
static uint64_t time_of_wait_found(uint64_t waits)
{
	const struct thread_poll poll = {
		.schedule.runs = waits, .blocks = waits, .is_blocked = true, .reach = NS_PER_MS
	};
	struct simulation simulation;

	begin(&simulation, getpid());
	apply(&simulation, (struct change){ .kind = CHANGE_FORK }, 0);
	apply(&simulation, (struct change){ .kind = CHANGE_SWITCH_IN }, 0);
	apply(&simulation, (struct change){ .kind = CHANGE_BLOCK }, 0);
	apply(&simulation, (struct change){ .kind = CHANGE_LOSS, .other_time = NS_PER_SECOND }, 0);
	simulation.now += NS_PER_SECOND;
	apply(&simulation, (struct change){ .kind = CHANGE_LAST_POLL, .poll = poll }, 1);
	finish(&simulation);
	return simulation.reported[THREAD_BLOCKED][1];
}

static void check_that_an_ended_thread_follows_its_records(void)
{
	struct simulation simulation;

	begin(&simulation, INT32_MAX);
	apply(&simulation, (struct change){ .kind = CHANGE_LOSS, .other_time = NS_PER_SECOND }, 0);
	apply(&simulation, (struct change){ .kind = CHANGE_FORK }, 0);
	apply(&simulation, (struct change){ .kind = CHANGE_SWITCH_IN }, 0);
	simulation.now += 20 * NS_PER_MS;
	finish(&simulation);
	CHECK(simulation.reported[THREAD_RUNNING][0] == 20 * NS_PER_MS);
}

/* A leader's tid that shows up while another thread has an account comes from an exec. */
static bool is_leader_taken_for_newborn(pid_t pid_of_other_thread)
{
	const struct time_range always = { .clock = CLOCK_BOOTTIME,
					   .from = 1,
					   .until = UINT64_MAX };
	struct simulation simulation;
	pid_t pid = getpid();

	begin(&simulation, pid);
	ledger_add_thread(simulation.ledger,
			  (struct thread_ids){ .pid = pid_of_other_thread, .tid = INT32_MAX }, 0);
	check_for_lost_birth(simulation.ledger, (struct thread_ids){ .pid = pid, .tid = pid },
			     always);
	bool has_account = ledger_has_thread(simulation.ledger, pid);

	finish(&simulation);
	return has_account;
}

static void check_within_5_percent(struct simulation simulation)
{
	for (enum thread_state state = 0; state < THREAD_STATES; state++)
		for (unsigned stack = 0; stack < STACKS; stack++) {
			uint64_t spent = simulation.spent[state][stack];
			uint64_t reported = simulation.reported[state][stack];

			CHECK(!spent ||
			      (reported * 100 >= spent * 95 && reported * 100 <= spent * 105));
		}
}

int main(void)
{
	/* A wait that follows another at once. */
	check_within_5_percent(
		simulate(PHASES({ THREAD_BLOCKED, 1, 100 }, { THREAD_BLOCKED, 2, 30 },
				{ THREAD_RUNNING, 1, 20 }),
			 2000));
	/* Short waits that are more than an interval apart. */
	check_within_5_percent(
		simulate(PHASES({ THREAD_RUNNING, 1, 47 }, { THREAD_BLOCKED, 1, 5 }), 20000));
	/* A thread that runs for less than the period of its sample. */
	check_within_5_percent(simulate(PHASES({ THREAD_BLOCKED, 1, 510 }, { THREAD_RUNNING, 1, 1 },
					       { THREAD_BLOCKED, 2, 500 }),
					1));
	/* A thread that is still waiting for a CPU at the end. */
	check_within_5_percent(
		simulate(PHASES({ THREAD_BLOCKED, 1, 1000 }, { THREAD_PREEMPTED, 0, 2000 }), 1));
	CHECK(time_of_wait_found(1) == NS_PER_SECOND);
	CHECK(time_of_wait_found(2) <= NS_PER_MS);
	check_that_an_ended_thread_follows_its_records();
	CHECK(is_leader_taken_for_newborn(INT32_MAX) && !is_leader_taken_for_newborn(getpid()));
	return 0;
}
