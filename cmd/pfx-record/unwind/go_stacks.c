#include "go_stacks.h"

#include "base/cursor.h"

/* The number of frame records, from the sampled one on, that the walk has already passed. */
static size_t count_passed_records(const struct stack_walk *walk, uint64_t frame_pointer)
{
	uint64_t from = walk->stack.address, to = walk->registers.values[walk->target->sp];
	size_t count = 0;

	for (; frame_pointer >= from && frame_pointer < to; count++) {
		struct cursor record = cursor_of(walk->stack.bytes, false);

		cursor_skip(&record, frame_pointer - walk->stack.address);
		from = frame_pointer + 1;
		frame_pointer = cursor_u64(&record);
	}
	return count;
}

/* C may have used the frame pointer for something else, and the kernel then followed that. */
static bool leads_to_root(const struct stack_walk *walk, struct cursor callers)
{
	const struct unwind_rule *rule = NULL;

	while (cursor_left(&callers)) {
		rule = walk->find_rule(walk->context, cursor_u64(&callers) - 1);
		if (!rule || rule->is_not_a_call)
			return false;
	}
	return rule && rule->kind == RULE_ROOT;
}

struct bytes go_stacks_find_callers(const struct stack_walk *walk, uint64_t frame_pointer,
				    struct bytes return_addresses)
{
	struct cursor callers = cursor_of(return_addresses, false);
	/* A function without a frame has no record, and its own caller would be skipped. */
	bool has_record = walk->rule->kind == RULE_OTHER_STACK &&
			  walk->rule->cfa.offset > walk->target->entry_cfa;

	cursor_array(&callers, count_passed_records(walk, frame_pointer), sizeof(uint64_t));
	return has_record && leads_to_root(walk, callers) ? cursor_rest(&callers)
							  : bytes_of(NULL, 0);
}
