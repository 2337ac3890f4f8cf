/* The kernel's tracepoints, as tracefs describes them. */
#pragma once

#include "base/error.h"
#include "selector.h"

/*
 * Finds tracefs, and mounts it if need be. The error says why this user cannot read it.
 */
MUST_CHECK struct error *tracefs_directory(const char **directory);

/* Adds "system:name" for each tracepoint that matches the two globs. The strings are owned. */
void tracefs_find(const char *directory, const char *system, const char *name, string_vec *found);

/* Gives the event the format and the id of a tracepoint. */
MUST_CHECK struct error *tracefs_describe(const char *directory, const char *system,
					  const char *name, struct event *event);

/* Adds the tracepoints that match the two globs, if any do. */
MUST_CHECK struct error *tracefs_add_events(struct selectors *selectors, const char *system,
					    const char *name);

/* Adds perf's tracing data, with the formats of these events, if any of them is a tracepoint. */
void tracefs_add_block(const struct selectors *selectors, struct buffer *out);
