/*
 * The rows of a report: for each event, key and frame, the weight of the samples that are in the
 * frame itself, and of those that have it anywhere in their stack. No stacks are kept, so memory
 * grows only with the number of rows.
 */
#pragma once

#include "profile/frames.h"
#include "profile/histogram.h"

enum row_relation { ROWS_ALL, ROWS_CALLERS, ROWS_CALLEES };

struct row_options {
	/* The details that tell the frames of rows apart. With none, a sample has a single row. */
	unsigned detail;
	/* Unless it is ROWS_ALL, only the direct callers, or callees, of `focus` get rows. */
	enum row_relation relation;
	string_vec focus; /* globs */
};

struct row_sums {
	/*
	 * A sample is in the function that holds its address. If rows have lines, it is in the
	 * innermost inlined function, whose line that is. A caller's `self` is the weight in the
	 * function that it called.
	 */
	uint64_t self;
	uint64_t total; /* a sample counts once, however often its stack has the frame */
};

/* What a row knows about the calls that make up its `samples`. */
struct row_calls {
	uint64_t errors;
	struct histogram durations;
};

struct row {
	struct row_calls *calls; /* NULL if there are none */
	uint32_t event, key, frame;
	struct row_sums sums, baseline;
	uint64_t samples;     /* that make up `self`; for callers and callees, `total` */
	uint64_t held;	      /* for rows with lines: `self`, but with inlined code in its holder */
	uint64_t last_sample; /* the serial number of the last one that was added to `total` */
};

typedef VEC(struct row) row_list;

/* One sample, as rows_add() takes it. */
struct row_sample {
	uint32_t event;
	uint32_t key;	   /* any number that the caller wants rows to be apart by */
	struct ids frames; /* innermost first, with DETAIL_NAME and DETAIL_KIND */
	uint64_t weight;
	bool is_baseline;
	bool is_duration, has_failed; /* the sample is a call, and the weight its duration */
};

struct rows;

/* The options and the frames outlive the rows. */
struct rows *rows_create(const struct row_options *options, struct frame_table *frames);
void rows_destroy(struct rows *rows);

void rows_add(struct rows *rows, const struct row_sample *sample);

/* The rows, in no order. The caller may sort them once the last sample has been added. */
row_list *rows_list(struct rows *rows);
