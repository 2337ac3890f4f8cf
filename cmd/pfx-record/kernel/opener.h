/*
 * Opens the selectors for one task on one CPU: decides which belong there, forms their groups, and
 * connects each to its ring, its filter and its BPF program.
 */
#pragma once

#include "base/report.h"
#include "rings.h"

/* In place of a task: whatever runs on the CPU. */
enum { ALL_TASKS = -1 };

struct counter {
	struct instance instance;
	int fd; /* -1 if it belongs on a CPU that is offline */
};

typedef VEC(struct counter) counter_vec;

/* `selectors` are the recording's, which fallbacks may change. The arguments outlive the opener. */
struct opener *opener_create(const struct recording *recording, struct selectors *selectors,
			     const ring_vec *rings, struct report *report);
void opener_destroy(struct opener *opener);

/*
 * Adds a counter for each selector that belongs to this task and CPU, even if it then fails. Sets
 * `has_ended` if the task is gone. The first time that a selector is opened, it may fall back.
 */
MUST_CHECK struct error *opener_open(struct opener *opener, pid_t task, uint32_t cpu,
				     counter_vec *counters, bool *has_ended);

/*
 * The same for a CPU that was offline at some time, whose kind of core may be unknown. Selectors
 * do not change, and one that the kernel refuses gets a counter without a descriptor.
 */
MUST_CHECK struct error *opener_try(struct opener *opener, pid_t task, uint32_t cpu,
				    counter_vec *counters);

/* From now on, a task gets only the selector that reports mappings. */
void opener_limit_to_tracker(struct opener *opener);

/* An error if a selector was never opened, unless it is for a kind of core that is not recorded. */
MUST_CHECK struct error *opener_check_complete(const struct opener *opener);

/* A BPF program can write only to an event that takes whole CPUs, whatever the target is. */
static inline bool selector_takes_all_tasks(const struct selector *selector)
{
	return selector->is_uncore || event_is_software(&selector->event, PERF_COUNT_SW_BPF_OUTPUT);
}
