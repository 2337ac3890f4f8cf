/*
 * Samples, summed up: the one model under every summary. A profile turns each sample into an event,
 * a weight and a run of frames (frames.h). It adds those either to its distinct stacks (stacks.h),
 * for folded text, flame graphs and pprof, or to its rows (rows.h), for reports.
 *
 * In a wall-clock profile (event/thread_state.h), the stacks of the clock and of the waits are
 * those of one event, and a wait has a mark as its leaf. Rows keep the three events apart.
 *
 * A second stream can be added as a baseline. Its weights are kept beside the others.
 */
#pragma once

#include "event/thread_state.h"
#include "profile/rows.h"
#include "profile/stacks.h"
#include "profile/weight.h"

#define WALL_TIME_NAME "wall-time"

/* What a stack has at its root, beyond its outermost frame. */
enum stack_labels { LABEL_HOST = 1, LABEL_COMM = 2, LABEL_PID = 4, LABEL_TID = 8 };

struct profile_options {
	const struct chain_options *chains;
	struct weight_choice weight;
	unsigned needed_site_flags; /* SITE_NAMED and SITE_LINED: see profile_missing() */

	/* If this is set, the profile has rows, and the fields below do not apply. */
	const struct row_options *rows;
	bool lists_waits; /* with rows: see profile_waits() */

	unsigned detail;	  /* a set of enum frame_detail */
	unsigned labels;	  /* a set of enum stack_labels */
	bool has_separate_labels; /* a frame for each, where "comm-pid/tid" is usually one */
	bool is_reversed;	  /* stacks start at the leaf and end with their labels */
	unsigned sum_count;	  /* of enum stack_sum */
};

/* Events of one name count as one, even on different hosts. */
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

struct profile;

/* Takes the events that the catalog has so far. The catalog outlives the profile. */
struct profile *profile_create(const struct profile_options *options,
			       const struct catalog *catalog);
void profile_destroy(struct profile *profile);

/* To be called for each ITEM_EVENT. An event that lacks the chosen weight is left out. */
void profile_take_event(struct profile *profile, uint32_t id);

/* `key` keeps rows apart, as in struct row_sample. */
void profile_add(struct profile *profile, const struct sample *sample, uint32_t key);

/*
 * For a caller that keeps samples itself, in place of adding them: a sample's frames without
 * labels, innermost first. They last until the next sample.
 */
struct ids profile_stack_of(struct profile *profile, const struct sample *sample);

/* The events and samples that follow are those of the baseline, and have ids of this catalog. */
void profile_start_baseline(struct profile *profile, const struct catalog *catalog);

/* Those of needed_site_flags that some site lacked, because a stage was left out. */
unsigned profile_missing(const struct profile *profile);

/* Events have ids from 1 to this count. The pointer lasts until the next event is taken. */
uint32_t profile_event_count(const struct profile *profile);
const struct profile_event *profile_event(const struct profile *profile, uint32_t id);

const struct frame_table *profile_frames(const struct profile *profile);

/* The part of a wall-clock profile's weight that threads spent in a state. */
uint64_t profile_state_time(const struct profile *profile, enum thread_state state);

/* Each of these is for when the last sample has been added. The stacks are sorted by name. */
struct stacks *profile_stacks(struct profile *profile);
row_list *profile_rows(struct profile *profile);
/* The waits by their innermost user functions, leaf first. NULL if there are none. */
struct stacks *profile_waits(struct profile *profile);
