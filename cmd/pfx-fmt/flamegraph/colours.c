#include "colours.h"

/* A new kind of frame needs only a line here. */
static const struct legend_entry kinds[] = {
	[FRAME_LABEL] = { .word = "label", .colour = 0xd6d1c8 },
	[FRAME_USER] = { .word = "user", .colour = 0xf68d56 },
	[FRAME_KERNEL] = { .word = "kernel", .colour = 0x6aaee4 },
	[FRAME_INLINED] = { .word = "inlined", .colour = 0xf4c852 },
	[FRAME_JIT] = { .word = "JIT", .colour = 0x7acb8e },
	[FRAME_BLOCKED] = { .word = "blocked", .colour = 0x9aa6b8 },
	[FRAME_PREEMPTED] = { .word = "preempted", .colour = 0x55c7c7 },
};

enum { GREW = 0xf4604e, UNCHANGED = 0xe4e1db, SHRANK = 0x4f9be6, WHITE = 0xffffff };

static uint32_t mix(uint32_t from, uint32_t to, double share)
{
	uint32_t mixed = 0;

	for (int shift = 0; shift < 24; shift += 8)
		mixed |= (uint32_t)((from >> shift & 0xff) * (1 - share) +
				    (to >> shift & 0xff) * share + 0.5)
			 << shift;
	return mixed;
}

void list_legend(const struct summary *summary, legend_list *legend)
{
	const struct frame_table *frames = profile_frames(summary->profile);
	bool is_used[COUNT_OF(kinds)] = {};

	if (summary->has_baseline) {
		vec_push(legend, (struct legend_entry){ .word = "grew", .colour = GREW });
		vec_push(legend, (struct legend_entry){ .word = "unchanged", .colour = UNCHANGED });
		vec_push(legend, (struct legend_entry){ .word = "shrank", .colour = SHRANK });
		return;
	}
	for (uint32_t id = 1; id < frame_table_end(frames); id++)
		is_used[frame_table_get(frames, id)->kind] = true;
	for (size_t kind = 0; kind < COUNT_OF(kinds); kind++)
		if (is_used[kind] && kind != FRAME_LABEL)
			vec_push(legend, kinds[kind]);
}

const char *kind_word(const struct frame_table *frames, uint32_t id)
{
	const struct profile_frame *frame = frame_table_get(frames, id);

	return frame->label ? frame_table_text(frames, frame->label) : kinds[frame->kind].word;
}

uint32_t frame_colour(const struct frame_table *frames, uint32_t id)
{
	unsigned shade = 0;

	for (const char *at = id ? frame_table_name(frames, id) : ""; *at; at++)
		shade += (uint8_t)*at;
	return mix(kinds[frame_table_get(frames, id)->kind].colour, WHITE, 0.1 * (shade % 5));
}

uint32_t change_colour(uint64_t weight, uint64_t baseline)
{
	if (weight == baseline)
		return UNCHANGED;
	return mix(UNCHANGED, weight > baseline ? GREW : SHRANK,
		   1 - (double)MIN(weight, baseline) / (double)MAX(weight, baseline));
}
