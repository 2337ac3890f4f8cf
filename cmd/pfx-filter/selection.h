/* The samples that pfx-filter's own options pick. An empty list picks all. */
#pragma once

#include "event/expression.h"
#include "lookup.h"

struct event_choice {
	const char *globs; /* between commas */
	char *filter;	   /* or NULL */
	bool has_matched;
};

struct time_range {
	uint64_t first, last;
};

struct chosen_event {
	bool is_whole; /* picked without a filter */
	struct tracepoint *tracepoint;
	VEC(struct expression *) expressions;
};

struct selection {
	string_vec comms, modules, symbols;
	u32_vec pids, tids, cpus;
	VEC(struct time_range) times;
	VEC(struct event_choice) choices;

	VEC(struct chosen_event) events;
	/* By id: 0, or 1 plus what selection_misses() found. */
	ID_TABLE(uint8_t) threads, locations;
};

/* Parsers whose target is the selection. */
option_parser selection_add_times, selection_add_events, selection_add_filter;

void selection_release(struct selection *selection);

/* To be shown every item that is not a sample. Fails if an expression does not suit an event. */
MUST_CHECK struct error *selection_take(struct selection *selection, const struct catalog *catalog,
					const struct item *item);
/* Says which -e matched no event. */
void selection_report(const struct selection *selection, struct report *report);

/* The values are perf's, for the `filtered` field that filters see. */
enum { MISSES_MODULE = 1, MISSES_THREAD = 2, MISSES_SYMBOL = 8 };

/* Which of the selections by thread, module and symbol the sample fails. */
unsigned selection_misses(struct selection *selection, struct lookup *lookup,
			  const struct sample *sample);

bool selection_is_empty(const struct selection *selection);
bool selection_picks(struct selection *selection, struct lookup *lookup,
		     const struct sample *sample);

/* Later stages need the other kinds, so only switches are dropped, and only by -C, as in perf. */
bool selection_picks_sideband(const struct selection *selection, const struct sideband *sideband);
