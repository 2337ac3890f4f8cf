/* Packed stacks, against a plain list that qsort() has sorted. */
#include "profile/stacks.h"

#include "check.h"

enum { DEPTH_MAX = 14, SAMPLES = 20000 };

struct plain_stack {
	uint32_t event, frames[DEPTH_MAX]; /* zeros follow the last */
	size_t depth;
	uint64_t weight;
};

/* The frames rank in the order of their ids. */
static int compare_stacks(const void *a, const void *b)
{
	const struct plain_stack *x = a, *y = b;
	size_t i = 0;

	while (i + 1 < DEPTH_MAX && x->frames[i] == y->frames[i])
		i++;
	return COMPARE(x->event, y->event) ?: COMPARE(x->frames[i], y->frames[i]);
}

/* Few choices for each frame make repeats, and long common starts. */
static struct plain_stack random_stack(uint32_t frame_end)
{
	struct plain_stack stack = { .event = 1 + random_below(3),
				     .depth = random_below(DEPTH_MAX + 1),
				     .weight = random_below(UINT64_MAX / SAMPLES) };

	for (size_t i = 0; i < stack.depth; i++)
		stack.frames[i] = random_below(2) ? 1 : frame_end - 1 - random_below(2);
	return stack;
}

static void check_with(uint32_t frame_end)
{
	struct stacks *stacks = stacks_create(1, true);
	AUTO_VEC VEC(struct plain_stack) plain = {};
	AUTO_VEC u32_vec ranks = {};
	size_t index = 0;

	while (ranks.count < frame_end)
		vec_push(&ranks, ranks.count);
	while (plain.count < SAMPLES) {
		const struct plain_stack stack = random_stack(frame_end);

		vec_push(&plain, stack);
		stacks_add(stacks, stack.event, (struct ids){ stack.frames, stack.depth },
			   (const uint64_t[STACK_SUMS]){ stack.weight });
	}
	vec_sort(&plain, compare_stacks);
	stacks_sort(stacks, &ranks);
	vec_each(expected, &plain) {
		if (expected < &vec_last(&plain) && !compare_stacks(expected, expected + 1)) {
			expected[1].weight += expected->weight;
			continue;
		}
		CHECK(index < stacks_count(stacks));
		struct stack stack = stacks_get(stacks, index++);

		CHECK(stack.event == expected->event && stack.frames.count == expected->depth);
		CHECK(stack.sums[SUM_WEIGHT] == expected->weight);
		for (size_t i = 0; i < expected->depth; i++)
			CHECK(stack.frames.items[i] == expected->frames[i]);
	}
	CHECK(index == stacks_count(stacks));
	stacks_destroy(stacks);
}

int main(void)
{
	for (unsigned bits = 2; bits <= 20; bits += 3) {
		check_with(1U << bits);
		check_with((1U << bits) + 1);
	}
	return 0;
}
