/*
 * Reads a source in bursts. When many sources are read one sample at a time, each finds its tables
 * evicted from the CPU's cache, which doubles the cost of a small sample.
 */
#pragma once

#include "tool/source.h"

struct read_ahead;

/* The source outlives the result, and is read in no other way. */
struct read_ahead *read_ahead_create(struct source *source);
void read_ahead_destroy(struct read_ahead *ahead);

/* As source_next(). */
MUST_CHECK struct error *read_ahead_next(struct read_ahead *ahead, struct item *item);
