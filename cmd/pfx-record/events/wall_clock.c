#include "wall_clock.h"

/* These are primes, so that they keep in step with no timer. */
enum { CLOCK_FREQUENCY = 997, SLOW_CLOCK_FREQUENCY = 11 };

#define COMMON_FIELDS                                                                              \
	(PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |                   \
	 PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |                      \
	 PERF_SAMPLE_STACK_USER)

/* They are unwound by CFI, since the frame pointer of a sleeping thread cannot be read. */
static struct selector *add_event(struct selectors *selectors, enum perf_sw_ids config,
				  const char *name)
{
	struct selector *selector = selectors_add(selectors, PERF_TYPE_SOFTWARE, config);

	selector->event.name = xstrdup(name);
	selector->is_of_wall_clock = true;
	selector->terms = (struct event_terms){ .has_method = true, .chain.method = CHAIN_DWARF };
	return selector;
}

static struct selector *add_wait(struct selectors *selectors, const char *name)
{
	struct selector *selector = add_event(selectors, PERF_COUNT_SW_CONTEXT_SWITCHES, name);

	selector->is_renamed = true;
	selector->terms.period = 1;
	return selector;
}

void wall_clock_add_events(const struct settings *settings, struct selectors *selectors)
{
	bool is_cpu = settings_target_cpus(settings);
	bool is_default = !settings->events.count && !settings->frequency && !settings->period;

	if (!settings->events.count) {
		struct selector *clock = add_event(
			selectors, is_cpu ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_TASK_CLOCK,
			is_cpu ? "cpu-clock" : "task-clock");

		clock->event.attr.exclude_idle = is_cpu;
		if (is_default)
			clock->terms.frequency = CLOCK_FREQUENCY;
	}
	add_wait(selectors, BLOCKED_EVENT_NAME);
	struct selector *preempted = add_wait(selectors, PREEMPTED_EVENT_NAME);
	struct perf_event_attr *attr = &preempted->event.attr;

	if (is_default && !is_cpu) {
		attr->config = PERF_COUNT_SW_TASK_CLOCK;
		preempted->terms.period = 0;
		preempted->terms.frequency = SLOW_CLOCK_FREQUENCY;
	} else {
		attr->exclude_kernel = attr->exclude_hv = true;
	}
}

void wall_clock_set_fields(struct selectors *selectors)
{
	vec_each(selector, &selectors->list) {
		struct perf_event_attr *attr = &selector->event.attr;

		if (!selector->is_of_wall_clock)
			continue;
		attr->sample_type = (attr->sample_type | PERF_SAMPLE_PERIOD) & COMMON_FIELDS;
		attr->branch_sample_type = attr->sample_regs_intr = 0;
	}
}

static bool has_same_fields(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
	return a->sample_type == b->sample_type && a->sample_regs_user == b->sample_regs_user &&
	       a->sample_stack_user == b->sample_stack_user;
}

size_t wall_clock_selector(const struct selectors *selectors, enum thread_state state)
{
	const struct selector *list = selectors->list.items;
	size_t wait = 0;

	while (!list[wait].is_of_wall_clock ||
	       event_thread_state(&list[wait].event) != (state ?: THREAD_BLOCKED))
		wait++;
	if (state != THREAD_RUNNING)
		return wait;
	for (size_t i = 0; i < wait; i++)
		if (event_is_clock(&list[i].event) &&
		    has_same_fields(&list[i].event.attr, &list[wait].event.attr))
			return i;
	return SIZE_MAX;
}

size_t wall_clock_carrier(const struct selectors *selectors)
{
	const struct selector *list = selectors->list.items;
	size_t carrier = 0;

	while (!list[carrier].is_of_wall_clock ||
	       !event_is_software(&list[carrier].event, PERF_COUNT_SW_DUMMY))
		carrier++;
	return carrier;
}
