/* The start of a raw stream: the events, the host and its clock. */
#pragma once

#include "../kernel/recording.h"

/*
 * Adds the records that perf needs before any compressed one. `arguments` are the recorder's own,
 * and end in NULL.
 */
MUST_CHECK struct error *preamble_write(const struct recording *recording, char **arguments,
					struct buffer *out);

/* Adds the record that promises an EXTRA_END. */
void preamble_add_start(struct buffer *out);

/* Adds the payload of FEATURE_EVENT_DESC, with at most so many ids for each event. */
void preamble_add_descriptions(const struct recording *recording, size_t most_ids,
			       struct buffer *out);
