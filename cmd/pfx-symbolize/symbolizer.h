/* The stage: unwinds each sample, has each of its locations described once, and writes it. */
#pragma once

#include "resolve/unwinder.h"
#include "stream/writer.h"
#include "unnamed_stats.h"

enum inline_choice { INLINE_IF_UNWOUND, INLINE_ALWAYS, INLINE_NEVER };

struct symbolizer_options {
	enum inline_choice inlines;
	bool lines, keeps_stacks;
	uint32_t max_stack;
};

struct symbolizer {
	struct symbolizer_options options;
	struct machine *machine;
	struct stream_writer *writer;
	struct resolver resolver;
	struct unwinder unwinder;
	struct unnamed_stats stats;

	/* By location: 0, or what visit() made of it. */
	u32_vec states;
	VEC(bool) is_described; /* by site, of which many locations may share one */
	u32_vec postponed;	/* locations that wait for the kernel's symbols */
	u32_vec replaced[LOCATION_PARTS];
};

/* The arguments outlive the symbolizer, which must not move. */
void symbolizer_init(struct symbolizer *symbolizer, struct machine *machine,
		     struct stream_writer *writer, const struct symbolizer_options *options,
		     const struct search_options *search, struct report *report);
void symbolizer_release(struct symbolizer *symbolizer);

/* An item_taker. */
MUST_CHECK struct error *symbolizer_take(void *stage, struct item *item);

/* Finishes what has been postponed. To be called before the stream is closed. */
void symbolizer_catch_up(struct symbolizer *symbolizer);
