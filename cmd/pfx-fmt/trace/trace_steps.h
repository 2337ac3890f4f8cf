/*
 * A tracepoint's "print fmt" as a list of steps. libtraceevent walks its parse tree and calls
 * printf for every field of every event, which takes a microsecond; this takes a twentieth of that.
 * It covers the common shapes, and prints exactly what libtraceevent does, quirks included.
 */
#pragma once

#include "base/buffer.h"
#include "event/tracepoint.h"

/* The kernel function that holds an address: its name and start. NULL if unknown. */
typedef const char *function_finder(void *context, uint64_t address, uint64_t *start);

struct trace_steps;

/* NULL if the format has a shape that only libtraceevent can print. The tracepoint outlives it. */
struct trace_steps *trace_steps_create(const struct tracepoint *tracepoint);
void trace_steps_destroy(struct trace_steps *steps);

/* Adds the text, which is not escaped. Fields beyond the payload count as 0 or "". */
void trace_steps_run(const struct trace_steps *steps, struct bytes payload, function_finder *find,
		     void *context, struct buffer *out);

/* Whether the text is always printable ASCII, as it has only numbers between the format's words. */
bool trace_steps_need_no_escapes(const struct trace_steps *steps);

/* The value that libtraceevent gives to an entry of __print_flags or __print_symbolic, or -1. */
int64_t trace_flag_value(const char *text);
