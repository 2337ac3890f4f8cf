/*
 * The stage that keeps the samples of certain threads, CPUs, times, events, modules or symbols.
 * Later stages need the sideband records, so it drops only switches, and only by CPU, as perf does.
 */
#pragma once

#include "cli/options.h"
#include "select/lookup.h"
#include "stage/stage.h"

/* One -e, with its --filter. */
struct event_choice {
	const char *globs; /* between commas */
	char *filter;	   /* or NULL */
};

struct time_range {
	uint64_t first, last;
};

/* A sample must match an entry of every list that is not empty. */
struct selection_options {
	string_vec comms, modules, symbols;
	u32_vec pids, tids, cpus;
	VEC(struct time_range) times;
	VEC(struct event_choice) choices;
};

/* Parsers whose target is a struct selection_options. */
option_parser selection_add_times, selection_add_events, selection_add_filter;

void selection_options_release(struct selection_options *options);
bool selection_options_are_empty(const struct selection_options *options);

struct selection;

/* The arguments outlive the stage, which fails at an event that a filter does not suit. */
struct selection *selection_create(const struct selection_options *options,
				   const struct catalog *catalog, struct lookup *lookup,
				   struct stage next);
void selection_destroy(struct selection *selection);

struct stage selection_stage(struct selection *selection);

/* Gives a notice for each -e that matched no event. */
void selection_report(const struct selection *selection, struct report *report);

/* The values are perf's, for the `filtered` field that filters see. */
enum { MISSES_MODULE = 1, MISSES_THREAD = 2, MISSES_SYMBOL = 8 };

/* Which of the selections by thread, module and symbol the sample fails. */
unsigned selection_misses(struct selection *selection, const struct sample *sample);
