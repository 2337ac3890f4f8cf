/*
 * Samples, summed up: the one model under every summary. A profile turns each sample into an event
 * and a weight (events.h), and a run of frames (stack_builder.h). It adds those either to its
 * distinct stacks (stacks.h), for folded text, flame graphs and pprof, or to its rows (rows.h), for
 * reports.
 *
 * In a wall-clock profile (event/thread_state.h), the stacks of the clock and of the waits are
 * those of one event, and a wait has a mark as its leaf. Rows keep the three events apart.
 *
 * A second stream can be added as a baseline. Its weights are kept beside the others.
 */
#pragma once

#include "profile/rows.h"
#include "profile/stack_builder.h"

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
