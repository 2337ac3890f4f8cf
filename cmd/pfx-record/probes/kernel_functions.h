/* The kprobe: and kretprobe: events. */
#pragma once

#include "fields.h"

/* Adds an event for each kernel function that matches a name, a glob or NAME+OFFSET. */
MUST_CHECK struct error *kernel_functions_add_events(struct probe_request *request,
						     struct word function, bool is_return);
