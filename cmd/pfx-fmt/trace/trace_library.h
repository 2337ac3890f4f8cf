/* libtraceevent's own printing, for the formats that trace_steps.h does not cover. */
#pragma once

#include "machine/catalog.h"
#include "trace_steps.h"

struct trace_library;

/* The tracepoint outlives the result, and is given the host's constant strings and task names. */
struct trace_library *trace_library_create(const struct tracepoint *tracepoint,
					   const struct host *host);
void trace_library_destroy(struct trace_library *library);

/*
 * The text as it is, until the next call. Empty if the payload or the format crashes the library.
 */
struct bytes trace_library_run(struct trace_library *library, struct bytes payload,
			       function_finder *find, void *context);
