/* The start of a raw stream: the events, the host and its clock. */
#pragma once

#include "../kernel/recording.h"

/*
 * Adds all that perf needs before any compressed record. `arguments` are the recorder's own, and
 * end in NULL.
 */
MUST_CHECK struct error *preamble_write(const struct recording *recording, char **arguments,
					struct buffer *out);
