/*
 * --format folded: a line for each distinct stack, as flamegraph.pl, inferno and speedscope read.
 */
#include "../escape.h"
#include "base/text.h"
#include "named_stacks.h"

static struct error *start(void *stacks)
{
	return stacks_start(stacks, &stack_names);
}

static void add_line(const struct named_stacks *named, const struct named_stack *stack,
		     struct buffer *out)
{
	size_t start = out->size;
	enum frame_kind kind;

	if (named_stacks_show_events(named)) {
		add_frame_name(out, SYNTAX_PLAIN,
			       strings_get(&named->stacks.event_names, stack->names.items[0]));
		buffer_add_char(out, ';');
	}
	for (size_t i = 1; i < stack->names.count; i++) {
		buffer_add_bytes(out, named_stacks_name(named, stack->names.items[i], &kind));
		buffer_add_char(out, ';');
	}
	if (out->size == start)
		buffer_add_string(out, "[unknown];");
	out->data[out->size - 1] = ' ';
	text_add_unsigned(out, stack->weight, 0);
	buffer_add_char(out, '\n');
}

static struct error *finish(void *state, const char *failure)
{
	struct named_stacks *named = state;
	struct output *output = &named->stacks.printer->output;

	named_stacks_sort(named);
	vec_each(stack, &named->sorted) {
		add_line(named, stack, &output->buffer);
		TRY(output_drain(output));
	}
	return NULL;
}

const struct format folded_format = {
	"folded",
	sizeof(struct named_stacks),
	.start = start,
	.sample = stacks_add,
	.other = stacks_take_other,
	.finish = finish,
	.release = named_stacks_release,
};
