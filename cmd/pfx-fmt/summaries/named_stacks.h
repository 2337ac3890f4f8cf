/* Stacks whose ids are names, in sorted order: what folded text and flame graphs are made from. */
#pragma once

#include "stacks.h"

/* A flame graph colours these differently. */
enum frame_kind { KIND_LABEL, KIND_USER, KIND_KERNEL, KIND_INLINED, KIND_JIT };

struct named_stack {
	struct ids names; /* the first is an event's id */
	uint64_t weight;
};

struct named_stacks {
	struct stacks stacks;
	bool has_kinds;	      /* otherwise every frame is a KIND_LABEL, and equal names are one */
	struct strings names; /* each followed by its kind, as one more byte */
	VEC(struct named_stack) sorted;
	u32_vec name_by_rank;
	struct buffer scratch;
};

extern const struct stack_naming stack_names;

void named_stacks_release(void *named);

/* Fills `sorted`, by event and then by name. No samples can be added after that. */
void named_stacks_sort(struct named_stacks *named);

/* For an id in `sorted`. The name is valid UTF-8, without control characters. */
static inline struct bytes named_stacks_name(const struct named_stacks *named, uint32_t id,
					     enum frame_kind *kind)
{
	struct bytes name = strings_bytes(&named->names, named->name_by_rank.items[id]);

	*kind = name.data[--name.size];
	return name;
}

/* Whether each stack is to start with its event. */
static inline bool named_stacks_show_events(const struct named_stacks *named)
{
	return named->stacks.event_names.list.count > 1 || (named->stacks.fields & F(EVENT));
}
