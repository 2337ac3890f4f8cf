/*
 * --format folded: a line for each distinct stack, as flamegraph.pl, inferno and speedscope read.
 * With a baseline, a line has the baseline's weight and then its own, as difffolded.pl writes.
 */
#include "../common/cache.h"
#include "../common/escape.h"
#include "base/text.h"
#include "summary.h"

/* Each frame's name is escaped once, and kept with a semicolon after it. */
static void add_frame(struct cache *names, const struct frame_table *frames, uint32_t id,
		      struct buffer *out)
{
	const struct piece *piece = cache_find(names, id);

	if (UNLIKELY(!piece)) {
		struct buffer *name = cache_begin(names);

		add_frame_name(name, SYNTAX_PLAIN, frame_table_name(frames, id));
		buffer_add_char(name, ';');
		piece = cache_end(names, id, false);
	}
	cache_copy(names, piece, out);
}

static void add_line(const struct summary *summary, struct cache *names, const struct stack *stack,
		     struct buffer *out)
{
	const struct frame_table *frames = profile_frames(summary->profile);
	size_t start = out->size;

	if (summary->shows_events) {
		add_frame_name(out, SYNTAX_PLAIN,
			       profile_event(summary->profile, stack->event)->name);
		buffer_add_char(out, ';');
	}
	for (size_t i = 0; i < stack->frames.count; i++)
		add_frame(names, frames, stack->frames.items[i], out);
	if (out->size == start)
		buffer_add_string(out, "[unknown];");
	out->data[out->size - 1] = ' ';
	if (summary->has_baseline) {
		text_add_unsigned(out, stack->sums[SUM_BASELINE], 0);
		buffer_add_char(out, ' ');
	}
	text_add_unsigned(out, stack->sums[SUM_WEIGHT], 0);
	buffer_add_char(out, '\n');
}

static struct error *write_folded(const struct summary *summary)
{
	struct stacks *stacks = profile_stacks(summary->profile);
	struct output *output = &summary->printer->output;
	AUTO(cache_release) struct cache names = { .catalog = summary->printer->catalog };

	if (!summary->is_first)
		buffer_add_char(&output->buffer, '\n');
	for (size_t i = 0; i < stacks_count(stacks); i++) {
		struct stack stack = stacks_get(stacks, i);

		add_line(summary, &names, &stack, &output->buffer);
		TRY(output_drain(output));
	}
	return NULL;
}

const struct summary_format folded_summary = {
	.features = TAKES_BASELINE | TAKES_REVERSE,
	.detail = DETAIL_NAME,
	.labels = LABEL_COMM,
	.write = write_folded,
};
