/*
 * The events of a wall-clock profile. A sample of a wait has the time at which the wait ended, and
 * its length in nanoseconds as the period. A long wait may come as several samples.
 */
#pragma once

#include "event/event.h"

enum thread_state { THREAD_RUNNING, THREAD_BLOCKED, THREAD_PREEMPTED, THREAD_STATES };

#define BLOCKED_EVENT_NAME "offcpu-time"
#define PREEMPTED_EVENT_NAME "runqueue-time"

/* The state that an event's samples stand for: THREAD_RUNNING unless they are waits. */
static inline enum thread_state event_thread_state(const struct event *event)
{
	if (event->attr.type != PERF_TYPE_SOFTWARE || !event->name)
		return THREAD_RUNNING;
	return !strcmp(event->name, BLOCKED_EVENT_NAME)	    ? THREAD_BLOCKED
	       : !strcmp(event->name, PREEMPTED_EVENT_NAME) ? THREAD_PREEMPTED
							    : THREAD_RUNNING;
}

/* Whether its samples stand for running time. An event of waits may be opened as a clock too. */
static inline bool event_is_clock(const struct event *event)
{
	return (event_is_software(event, PERF_COUNT_SW_CPU_CLOCK) ||
		event_is_software(event, PERF_COUNT_SW_TASK_CLOCK)) &&
	       event_thread_state(event) == THREAD_RUNNING;
}

/* On a CPU with two kinds of cores, the upper half of the config names the PMU. */
static inline bool event_is_cycles(const struct event *event)
{
	return event->attr.type == PERF_TYPE_HARDWARE &&
	       (uint32_t)event->attr.config == PERF_COUNT_HW_CPU_CYCLES;
}
