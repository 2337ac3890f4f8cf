/*
 * The events of a profile, and how the samples of each of the catalog's events count towards them.
 * Events of one name count as one, even on different hosts. In a wall-clock profile
 * (event/thread_state.h), the clock and the waits can count as one too.
 */
#pragma once

#include "event/thread_state.h"
#include "machine/catalog.h"
#include "profile/stacks.h"
#include "profile/weight.h"

#define WALL_TIME_NAME "wall-time"

struct profile_event {
	const char *name; /* not escaped */
	const char *unit; /* of its weights: "ns", "samples", "events" or a field's name */
	bool is_time;	  /* the unit is "ns" */
	bool is_cpu_time; /* it counts a clock or cycles, whatever the weight is */
	enum thread_state state;
	bool has_durations; /* its samples are calls, and their weights are their durations */
	uint32_t attr_type; /* these two match a baseline's event that has another name */
	uint64_t attr_config;
	uint64_t sums[STACK_SUMS]; /* of all its samples */
};

/* How the samples of one event of the catalog are counted. */
struct event_source {
	uint32_t event; /* in the profile; 0 if its samples are left out */
	bool is_known;
	bool is_wall_time; /* it is the clock or a wait of a wall-clock profile */
	enum thread_state state;
	bool has_syscalls;
	/* The pointers of these are not valid. */
	struct trace_field field; /* that holds the weight */
	struct trace_field syscall, error;
};

/* The fields are public for the inline functions, which run for every sample. */
struct event_table {
	const struct catalog *catalog;
	struct weight_choice weight;
	bool joins_wall_time; /* the clock and the waits are one event, named WALL_TIME_NAME */
	bool is_wall_clock, is_in_baseline;

	struct strings names;		  /* whose ids are those of the events */
	VEC(struct profile_event) events; /* by id */
	VEC(struct event_source) sources; /* by the catalog's id */
};

/* Takes the events that the catalog has so far. The catalog outlives the table. */
void event_table_init(struct event_table *table, const struct catalog *catalog,
		      struct weight_choice weight, bool joins_wall_time);
void event_table_release(struct event_table *table);

/* To be called for each ITEM_EVENT. An event that lacks the chosen weight is left out. */
void event_table_take(struct event_table *table, uint32_t catalog_id);

/* The events that follow are those of a baseline, and have ids of this catalog. */
void event_table_start_baseline(struct event_table *table, const struct catalog *catalog);

/* Events have ids from 1 to this count. */
static inline uint32_t event_table_count(const struct event_table *table)
{
	return table->names.list.count;
}

/* The slow side of event_table_source(). */
void event_table_learn(struct event_table *table, uint32_t catalog_id);

/* The result lasts until the table next learns an event. */
static inline const struct event_source *event_table_source(struct event_table *table,
							    const struct sample *sample)
{
	if (UNLIKELY(!vec_slot(&table->sources, sample->event)->is_known))
		event_table_learn(table, sample->event);
	return &table->sources.items[sample->event];
}

/* A negative value, such as a system call's error or the size of malloc(-1), weighs nothing. */
static inline uint64_t event_table_weigh(const struct event_table *table,
					 const struct event_source *source,
					 const struct sample *sample)
{
	uint64_t value;

	if (LIKELY(table->weight.kind != WEIGHT_TRACE_FIELD))
		return table->weight.kind == WEIGHT_COUNT ? 1 : sample->period;
	if (!trace_number(&source->field, sample_bytes(sample, PART_PAYLOAD), &value))
		return 0;
	return (int64_t)value < 0 ? 0 : value;
}
