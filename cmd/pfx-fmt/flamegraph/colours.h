/* What the colours of a flame graph mean. A colour is 0xRRGGBB. */
#pragma once

#include "../summaries/summary.h"

struct legend_entry {
	const char *word;
	uint32_t colour;
};

typedef VEC(struct legend_entry) legend_list;

/* Adds the kinds of frame that the profile has or, with a baseline, the kinds of change. */
void list_legend(const struct summary *summary, legend_list *legend);

/* A frame's kind in a word: "kernel", "inlined", "thread" and so on. */
const char *kind_word(const struct frame_table *frames, uint32_t id);

/* A shade of the colour of its kind. The name picks the shade, which tells neighbours apart. */
uint32_t frame_colour(const struct frame_table *frames, uint32_t id);

/* The more of a box is new, or the more of it has gone, the stronger is its colour. */
uint32_t change_colour(uint64_t weight, uint64_t baseline);
