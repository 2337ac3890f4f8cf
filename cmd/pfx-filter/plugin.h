/*
 * One filter: finding it, loading it, and calling it so that its crash is an error like any other.
 */
#pragma once

#include <perf/perf_dlfilter.h>

#include "base/error.h"
#include "base/vec.h"

struct services;

enum hook { HOOK_EARLY, HOOK_LATE, HOOKS };

static inline const char *hook_name(enum hook hook)
{
	return hook == HOOK_EARLY ? "filter_event_early" : "filter_event";
}

/* Its address is the `ctx` that the filter is given, so it must not move once it is loaded. */
struct plugin {
	const char *name;      /* as typed */
	VEC(char *) arguments; /* followed by NULL, once it is loaded */
	struct services *services;

	void *library, *data;
	__typeof__(start) *start;
	__typeof__(stop) *stop;
	__typeof__(filter_event) *hooks[HOOKS];

	const char *running; /* the name of its function that has been called, or NULL */

	bool has_started, has_crashed;
};

/* The directories that are searched for filters, in order. The vector owns its strings. */
void plugin_directories(string_vec *directories);

/* A filter's path, for the caller to free. A name that is not found is left to dlopen's search. */
char *plugin_find(const char *name);

MUST_CHECK struct error *plugin_load(struct plugin *plugin,
				     const struct perf_dlfilter_fns *functions);
MUST_CHECK struct error *plugin_start(struct plugin *plugin);
/*
 * Calls a hook that the filter has: 0 keeps the sample, and less is a failure. A guard for each
 * call would cost as much as most filters do, so that is left to the caller.
 */
static inline int plugin_filter(struct plugin *plugin, enum hook hook,
				const struct perf_dlfilter_sample *sample)
{
	plugin->running = hook_name(hook);
	int result = plugin->hooks[hook](plugin->data, sample, plugin);

	plugin->running = NULL;
	return result;
}

/* The error for a filter that has crashed in the function that it was running. */
RETURNS_ERROR struct error *plugin_crashed(struct plugin *plugin, int signal);

/* Calls stop() if start() was tried, and unloads the filter. */
MUST_CHECK struct error *plugin_unload(struct plugin *plugin);
