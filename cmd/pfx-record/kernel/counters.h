/* The events as the kernel has them: one for each selector, CPU and task, and their rings. */
#pragma once

#include "base/map.h"
#include "raw/layout.h"
#include "recording.h"
#include "refusal.h"
#include "ring.h"

struct counter {
	int fd;
	uint32_t selector, cpu;
	uint64_t id;
	bool is_of_task;
};

typedef VEC(int) descriptor_vec;

struct counters {
	const struct settings *settings;
	struct selectors *selectors;
	struct fallbacks fallbacks;
	struct recording recording;

	u32_vec cpus;
	VEC(struct ring) rings; /* for each of those; and again, if some events overwrite */
	VEC(struct counter) list;
	struct map by_id; /* an index in `list`, plus one */
	descriptor_vec program_holders;
	descriptor_vec anchors; /* until all are enabled */

	u32_vec tids;	      /* those that were opened directly */
	bool may_count_twice; /* some of which may have inherited counters as well */
	size_t ended;	      /* how many of `list`, from the first on, have no task left */
	VEC(bool) has_opened; /* by selector */
};

/*
 * `command` is the pid of the command, which has not been started. Close them even if this fails.
 */
MUST_CHECK struct error *counters_open(struct counters *counters, const struct settings *settings,
				       struct selectors *selectors, pid_t command,
				       struct report *report);
void counters_close(struct counters *counters);

enum counter_set { TRACKING_COUNTERS, ALL_COUNTERS };

/* Leaves alone those that the command's exec will enable. */
void counters_enable(struct counters *counters, enum counter_set set);
void counters_disable(const struct counters *counters);

/* Whether every task that was attached to, and all that it started, has ended. */
bool counters_have_ended(struct counters *counters);

/* How many samples the kernel could not write for a counter. 0 if it does not say. */
uint64_t counters_lost(const struct counters *counters, const struct counter *counter);

static inline const struct event *counters_event(const struct counters *counters,
						 const struct counter *counter)
{
	return &counters->selectors->list.items[counter->selector].event;
}

/* A BPF program can write only to an event that takes whole CPUs, whatever the target is. */
static inline bool selector_takes_all_tasks(const struct selector *selector)
{
	return selector->is_uncore || event_is_software(&selector->event, PERF_COUNT_SW_BPF_OUTPUT);
}
