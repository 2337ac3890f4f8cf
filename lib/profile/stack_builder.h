/*
 * Builds the stack of one sample at a time, out of a profile's frames (frames.h): its code, the
 * marks that say something about it, and the labels of its thread. What a location or a thread
 * stands for is worked out once.
 */
#pragma once

#include "profile/events.h"
#include "profile/frames.h"

/* What a stack has at its root, beyond its outermost frame. */
enum stack_labels { LABEL_HOST = 1, LABEL_COMM = 2, LABEL_PID = 4, LABEL_TID = 8 };

struct stack_options {
	const struct chain_options *chains;
	unsigned needed_site_flags; /* see stack_builder_missing() */
	unsigned labels;	    /* a set of enum stack_labels */
	bool has_separate_labels;   /* a frame for each, where "comm-pid/tid" is usually one */
};

struct stack_builder;

/* The catalog and the frames outlive the builder. */
struct stack_builder *stack_builder_create(struct stack_options options,
					   const struct catalog *catalog,
					   struct frame_table *frames);
void stack_builder_destroy(struct stack_builder *builder);

/* The samples that follow have ids of this catalog. */
void stack_builder_use_catalog(struct stack_builder *builder, const struct catalog *catalog);

/*
 * These three are the steps of a stack. Each returns the frames so far, innermost first, and those
 * last until the next step. The first starts a stack with the frames of the sample's code.
 */
struct ids stack_builder_start(struct stack_builder *builder, const struct event_source *source,
			       const struct sample *sample);
/* Adds the marks of a wait, as the leaf, and of a truncated chain, as the root. */
struct ids stack_builder_add_marks(struct stack_builder *builder,
				   const struct event_source *source);
struct ids stack_builder_add_labels(struct stack_builder *builder, uint32_t thread);

/* Those of needed_site_flags that some site lacked, because a stage was left out. */
unsigned stack_builder_missing(const struct stack_builder *builder);
