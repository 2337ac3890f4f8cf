/*
 * A set of distinct stacks, each with its sums. A stack is an event and a run of frame ids. There
 * can be millions of them, so each is stored packed: about 25 bytes, and one or two for each frame.
 */
#pragma once

#include "base/vec.h"
#include "event/sample.h"

/* The sums that a stack can have. A set stores only as many as it is asked to. */
enum stack_sum { SUM_WEIGHT, SUM_BASELINE, SUM_SAMPLES, STACK_SUMS };

struct stack {
	uint32_t event;
	struct ids frames; /* they last until the next stacks_get() */
	uint64_t sums[STACK_SUMS];
};

struct stacks;

/*
 * Keeps the first `sum_count` sums of each stack. Frames are given innermost first, and come back
 * outermost first unless `keeps_order`.
 */
struct stacks *stacks_create(unsigned sum_count, bool keeps_order);
void stacks_destroy(struct stacks *stacks);

/* Adds to the sums of a stack. The event is not 0. */
void stacks_add(struct stacks *stacks, uint32_t event, struct ids frames,
		const uint64_t sums[STACK_SUMS]);

/*
 * Puts the stacks in order: by event, and then frame by frame, where `ranks` has each frame's
 * place. A stack comes right before those that extend it. Nothing can be added after this.
 */
void stacks_sort(struct stacks *stacks, const u32_vec *ranks);

size_t stacks_count(const struct stacks *stacks);
/* One of the sorted stacks. It is fastest to take them in order. */
struct stack stacks_get(struct stacks *stacks, size_t index);
