/* The uprobe: and uretprobe: events. */
#pragma once

#include "fields.h"

/*
 * Adds an event for each function that matches a name, a glob, NAME+OFFSET or an offset in the
 * file.
 */
MUST_CHECK struct error *functions_add_events(struct probe_request *request, struct word binary,
					      struct word function, bool is_return);
