#include "switch_limit.h"

#include <stdatomic.h>

#include "../events/wall_clock.h"

#define WINDOW (100 * NS_PER_MS)
/* The most switches in a window at which each event goes on. */
enum { SAMPLED_SWITCHES_MAX = 200, CLOCKED_SWITCHES_MAX = 500, RECORDED_SWITCHES_MAX = 1000 };
/* The last two also go on if the mean time that a thread runs between switches is longer. */
#define BRIEF_RUN (NS_PER_MS / 5)
/* A pause outlasts its cause by this, since each new burst of stack dumps may overflow a ring. */
#define PAUSE (500 * NS_PER_MS)

struct pause {
	size_t selector;
	uint64_t until;
	bool is_on;
};

struct switch_limit {
	struct counters *counters;
	struct pause switch_samples, clock;
	size_t carrier, slow_clock; /* selectors */
	uint64_t slow_clock_period; /* 0 if there is no such clock */
	bool can_sample_switches;

	uint64_t window_start, window_switches, window_running_time;
	uint64_t polling_until;
	_Atomic bool wants_polling;
	_Atomic uint64_t polled_switches;
};

struct switch_limit *switch_limit_create(struct counters *counters)
{
	const struct recording *recording = counters_recording(counters);
	const struct selectors *selectors = recording->selectors;

	if (!recording->settings->off_cpu)
		return NULL;
	size_t sampler = wall_clock_selector(selectors, THREAD_BLOCKED);
	size_t slow_clock = wall_clock_selector(selectors, THREAD_PREEMPTED);
	const struct perf_event_attr *attr = &selectors->list.items[slow_clock].event.attr;
	struct switch_limit *limit = xcalloc(1, sizeof(*limit));

	*limit = (struct switch_limit){
		.counters = counters,
		.window_start = clock_now(recording->settings->clock),
		.switch_samples.selector = sampler,
		.clock.selector = wall_clock_selector(selectors, THREAD_RUNNING),
		.carrier = wall_clock_carrier(selectors),
		.slow_clock = slow_clock,
		.slow_clock_period = attr->freq ? NS_PER_SECOND / attr->sample_freq : 0,
		.can_sample_switches = !selectors->list.items[sampler].event.attr.exclude_kernel,
	};
	return limit;
}

void switch_limit_destroy(struct switch_limit *limit)
{
	free(limit);
}

static void count_records(struct switch_limit *limit, struct bytes records)
{
	const struct recording *recording = counters_recording(limit->counters);

	limit->window_switches += atomic_exchange(&limit->polled_switches, 0);
	for (struct raw_record record; raw_take_record(&records, &record);) {
		if (record.type == PERF_RECORD_SWITCH || record.type == PERF_RECORD_SWITCH_CPU_WIDE)
			limit->window_switches += !!(record.misc & PERF_RECORD_MISC_SWITCH_OUT);
		else if (record.type == PERF_RECORD_SAMPLE &&
			 recording_writer_of(recording, &record)->selector == limit->slow_clock)
			limit->window_running_time += limit->slow_clock_period;
	}
}

static void follow_pause(struct counters *counters, struct pause *pause, uint64_t now)
{
	bool is_on = now < pause->until;

	if (is_on != pause->is_on)
		counters_pause(counters, pause->selector, is_on);
	pause->is_on = is_on;
}

/* Before the window is over, this holds only if it would with every CPU busy for the rest of it. */
static bool are_runs_brief(const struct switch_limit *limit, uint64_t now)
{
	uint64_t rest = WINDOW - MIN(WINDOW, now - limit->window_start);
	size_t cpus = counters_recording(limit->counters)->cpus.count;

	return limit->slow_clock_period &&
	       limit->window_running_time + rest * cpus < limit->window_switches * BRIEF_RUN;
}

void switch_limit_apply(struct switch_limit *limit, struct bytes records, uint64_t now)
{
	uint64_t windows = (now - limit->window_start) / WINDOW;

	count_records(limit, records);
	uint64_t switches = limit->window_switches / MAX(windows, 1);

	if (switches > SAMPLED_SWITCHES_MAX)
		limit->switch_samples.until = now + PAUSE;
	if (switches > CLOCKED_SWITCHES_MAX && are_runs_brief(limit, now))
		limit->clock.until = now + PAUSE;
	if (switches > RECORDED_SWITCHES_MAX && are_runs_brief(limit, now))
		limit->polling_until = now + PAUSE;
	if (windows) {
		limit->window_start = now;
		limit->window_switches = limit->window_running_time = 0;
	}
	follow_pause(limit->counters, &limit->switch_samples, now);
	follow_pause(limit->counters, &limit->clock, now);
	limit->wants_polling = now < limit->polling_until;
}

bool switch_limit_samples_all(const struct switch_limit *limit)
{
	return limit->can_sample_switches && !limit->switch_samples.is_on;
}

bool switch_limit_wants_polling(const struct switch_limit *limit)
{
	return limit->wants_polling;
}

void switch_limit_pause_records(struct switch_limit *limit, bool pauses)
{
	counters_pause(limit->counters, limit->carrier, pauses);
}

void switch_limit_add_switches(struct switch_limit *limit, uint64_t count)
{
	limit->polled_switches += count;
}
