/*
 * The table that opens the report of a wall-clock profile. Nearly all waits end in the same few
 * functions, such as epoll_wait, so it is their callers that tell one from another.
 */
#pragma once

#include "../summaries/summary.h"

/* Returns the number of lines, which is 0 if there are no waits. A `width` of 0 is no limit. */
size_t add_waits_table(struct buffer *out, const struct summary *summary, size_t width);
