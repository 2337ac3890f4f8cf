/* The start of a raw stream: the events, the host and its clock. */
#pragma once

#include "../kernel/recording.h"

/* The most ids that fit in the record of an event's attributes. */
enum { IDS_MAX = 8000 };

/*
 * With more counters than that, the stream declares only the first id of each selector, and the
 * records must be given those.
 */
bool preamble_merges_ids(const struct recording *recording);

/*
 * What perf needs before any compressed record. `arguments` are the recorder's own, ending in NULL.
 */
MUST_CHECK struct error *preamble_write(const struct recording *recording, char **arguments,
					struct buffer *out);
