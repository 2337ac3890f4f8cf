/* Figures as a person reads them. None holds a space, so that awk sees each as one field. */
#pragma once

#include "../summaries/summary.h"

/* "12.34%" */
void add_share(struct buffer *out, uint64_t part, uint64_t whole);

/* A weight in three digits or so: "1.25s", "830us", "4096" or "12.5M". */
void add_weight(struct buffer *out, const struct profile_event *event, uint64_t weight);

/* "# cpu-clock: 2.01s in 2010 samples", with the span's time and the baseline's sum, if any. */
void add_event_heading(struct buffer *out, const struct summary *summary, uint32_t event);

/* The line that stands for all the headings when there are no samples. */
void add_empty_heading(struct buffer *out, const struct summary *summary);
