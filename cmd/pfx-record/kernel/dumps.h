/*
 * Makes stack dumps no longer than they need be, as they are nearly all of a recording's size.
 *
 * The kernel pads each one to its full size. It also copies on beyond a stack's outermost frame:
 * into the program's environment, or whatever is mapped after a thread's stack. Where that frame
 * lies can be found out for as long as the thread lives.
 */
#pragma once

#include "recording.h"

/*
 * A word that lies above all of a thread's frames, and its value. A dump is cut there only if it
 * shows that value, since the thread may have become another one since the sample.
 */
struct landmark {
	uint64_t address, value;
	uint64_t batch; /* in which it was looked for */
};

/* A zeroed one needs only its counters. */
struct dump_trimmer {
	const struct recording *recording;
	struct buffer *out;
	uint64_t batch;
	VEC(struct landmark) landmarks;
	struct map by_thread; /* an index there, plus one */
};

void dump_trimmer_release(struct dump_trimmer *trimmer);

/* Starts a batch of records, which go to `out`. */
void dump_trimmer_begin(struct dump_trimmer *trimmer, struct buffer *out);

/* A record_taker, for records of any kind. */
void dump_trimmer_add(void *trimmer, struct bytes record);
