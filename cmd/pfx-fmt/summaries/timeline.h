/*
 * Samples, kept one by one for a viewer with a time axis. Each thread has a track of *ticks*, which
 * make up its call tree, and of *markers*, which are things that happened. A call tree has one
 * unit, so only one event gives ticks: the first clock or count of cycles, or else the first event
 * that is no tracepoint. Waits are markers, and in a wall-clock profile they are ticks too.
 *
 * A tick takes 24 bytes, and a marker 32 and its text. Stacks are nodes of a tree that all share.
 */
#pragma once

#include "../common/printer.h"

/* A stack: a frame of the profile, on top of another stack. Stack 0 is empty. */
struct stack_node {
	uint32_t caller, frame;
};

typedef VEC(struct stack_node) stack_tree; /* a node comes after its caller */

struct tick {
	uint64_t time, period;
	uint32_t stack;
	bool is_wait;
};

enum marker_kind { MARKER_EVENT, MARKER_CALL, MARKER_BLOCKED, MARKER_PREEMPTED };

struct marker {
	uint64_t start, end; /* the same for a MARKER_EVENT */
	uint32_t name;	     /* in the timeline's `names` */
	uint32_t stack;
	uint32_t text_size; /* of its share of the track's `texts` */
	enum marker_kind kind;
};

struct track {
	struct thread thread;	/* with its latest name, which is in the timeline's `names` */
	uint32_t process_name;	/* that of the main thread, if that has a track; else its own */
	VEC(struct tick) ticks; /* in order of time */
	VEC(struct marker) markers;
	struct buffer texts; /* of the markers, one after another; not escaped */
	size_t last_wait;    /* the index of that marker plus one, or 0 */
};

enum tick_unit { TICKS_OF_EVENTS, TICKS_OF_CYCLES, TICKS_OF_NANOSECONDS };

struct timeline_contents {
	VEC(struct track) tracks;
	stack_tree stacks;
	struct strings names;
	uint64_t start, end;
	enum tick_unit unit; /* of the ticks' periods */
	uint64_t interval;   /* between the ticks of a busy thread, in nanoseconds */
};

struct timeline;

/* The profile turns samples into frames. Both arguments outlive the timeline. */
struct timeline *timeline_create(struct printer *printer, struct profile *profile);
void timeline_destroy(struct timeline *timeline);

/* To be called for each ITEM_EVENT. */
void timeline_take_event(struct timeline *timeline, uint32_t id);

/* The sample must have a time. */
void timeline_add(struct timeline *timeline, const struct sample *sample);

/* For when the last sample has been added. */
const struct timeline_contents *timeline_finish(struct timeline *timeline);
