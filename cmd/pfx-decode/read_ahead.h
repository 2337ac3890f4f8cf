/*
 * Reads a source in bursts. When many sources are read one sample at a time, each finds its tables
 * evicted from the CPU's cache, which doubles the cost of a small sample.
 */
#pragma once

#include "tool/source.h"

enum { BURST_MAX = 128 };

/* A zeroed one is ready. A burst is samples without parts, and then one item of any kind. */
struct read_ahead {
	unsigned taken, count;
	bool has_last;
	struct sample sample;
	char heads[BURST_MAX][SAMPLE_HEAD_SIZE];
	struct item last;
	struct error *error; /* returned in place of `last` */
};

void read_ahead_release(struct read_ahead *ahead);

/* As source_next(), for a source that is read in no other way. */
MUST_CHECK struct error *read_ahead_next(struct read_ahead *ahead, struct source *source,
					 struct item *item);
