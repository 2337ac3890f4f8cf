/*
 * Adds up samples by call chain, for the formats that summarize. Memory grows with the number of
 * distinct stacks. A stack is a run of 32-bit ids that the format chooses: one for the event, then
 * those for its thread, and those for its frames, outermost first.
 */
#pragma once

#include "../cache.h"
#include "../printer.h"

struct stacks;

/* How a format names things. Ids last for the whole run, and are added with buffer_add_u32(). */
struct stack_naming {
	void (*add_thread)(struct stacks *stacks, const struct thread *thread, struct buffer *ids);
	void (*add_cut)(struct stacks *stacks, struct buffer *ids);
	/* `frames` are those of one location, innermost first. */
	void (*add_frames)(struct stacks *stacks, const frame_list *frames, struct buffer *ids);
};

/* The start of a format's state. */
struct stacks {
	struct printer *printer;
	const struct stack_naming *naming;
	field_set fields;

	struct strings all;
	u64_vec weights; /* by a stack's id */

	/* Events of one name on different hosts count as one. Their ids start at 1. */
	struct strings event_names;
	u32_vec event_ids;  /* by the catalog's id */
	VEC(bool) is_clock; /* by id: its weights are nanoseconds */

	struct cache threads, locations;
	struct buffer key;
	frame_list frames;
};

/* An error if -F has a field that means nothing here. */
MUST_CHECK struct error *stacks_start(struct stacks *stacks, const struct stack_naming *naming);
void stacks_release(struct stacks *stacks);

/* A format's `sample` and `other`. */
struct error *stacks_add(void *stacks, const struct sample *sample);
struct error *stacks_take_other(void *stacks, const struct item *item);

static inline size_t stacks_count(const struct stacks *stacks)
{
	return stacks->all.list.count;
}

/* By an index below stacks_count(). */
static inline struct ids stacks_get(const struct stacks *stacks, size_t index, uint64_t *weight)
{
	struct bytes key = strings_bytes(&stacks->all, index + 1);

	*weight = stacks->weights.items[index + 1];
	return (struct ids){ (const uint32_t *)key.data, key.size / sizeof(uint32_t) };
}
