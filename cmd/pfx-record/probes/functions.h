/* uprobe: and uretprobe: events. */
#pragma once

#include "../events/syntax.h"

/*
 * Adds an event for each function that matches: a name, a glob, NAME+OFFSET or an offset in the
 * file.
 */
MUST_CHECK struct error *functions_add_events(struct event_text *in, struct word binary,
					      struct word function, bool is_return);
