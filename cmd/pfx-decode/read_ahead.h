/*
 * Reads a source in bursts. One of many that is read a sample at a time finds its tables gone from
 * the CPU's cache each time, which costs as much again as a small sample does.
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
	struct error *error; /* in place of that */
};

void read_ahead_release(struct read_ahead *ahead);

/* As source_next(), for a source that is read in no other way. */
MUST_CHECK struct error *read_ahead_next(struct read_ahead *ahead, struct source *source,
					 struct item *item);
