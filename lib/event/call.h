/*
 * Calls, as `pfx-filter --durations` makes them of entries and exits. A call is a sample of a
 * tracepoint, with its entry's time and stack. Its period is its duration in nanoseconds.
 *
 * Its payload has the entry's fields, then `duration`, for a system call the strings `syscall` and
 * `errno`, and last the exit's fields. So whatever reads tracepoints can read calls.
 */
#pragma once

#include "event/tracepoint.h"

/* The `pmu` of the events of calls. */
#define CALL_PMU "durations"

/* The name of all events of system calls. There is one for each layout of the arguments. */
#define SYSCALL_EVENT "syscall"

/* The prefix of an added field whose name one of the entry's fields has already. */
#define CALL_RENAMING_PREFIX "call_"

/* Whether it is the kernel's tracepoint for the entry or exit of system calls. */
static inline bool event_traces_syscalls(const struct event *event)
{
	return event->trace_system && (!strcmp(event->trace_system, "raw_syscalls") ||
				       !strcmp(event->trace_system, "syscalls"));
}

static inline bool event_has_durations(const struct event *event)
{
	return event->pmu && !strcmp(event->pmu, CALL_PMU);
}

static inline bool event_has_syscalls(const struct event *event)
{
	return event_has_durations(event) && event->name && !strcmp(event->name, SYSCALL_EVENT);
}

/* The first field of a call that is not its entry's. NULL if the format is damaged. */
static inline const struct trace_field *call_duration_field(const struct tracepoint *tracepoint)
{
	return tracepoint_field(tracepoint, CALL_RENAMING_PREFIX "duration")
		       ?: tracepoint_field(tracepoint, "duration");
}

/* Whether a probe's number is hexadecimal. A call's result says so by a type such as x64. */
bool probe_field_is_hex(const struct tracepoint *tracepoint, const struct trace_field *field);

/* The value of a call's string. It is empty if the field is NULL, or the payload too short. */
static inline struct bytes call_string(const struct trace_field *field, struct bytes payload)
{
	struct bytes value;

	return field && trace_bytes(field, payload, &value) ? value : bytes_of("", 0);
}
