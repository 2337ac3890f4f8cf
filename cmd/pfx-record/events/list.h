/* All the events that can be named on this machine: for --list, and for suggestions. */
#pragma once

#include "base/report.h"
#include "extension.h"
#include "suggestion.h"

struct list_options {
	bool names_only, long_descriptions;
};

/* Takes the words of the command as globs and kinds, or as "sdt" and binaries. */
MUST_CHECK struct error *list_events(const struct settings *settings,
				     const struct event_extension *extension,
				     const struct list_options *options, struct report *report,
				     struct buffer *out);

void suggest_event(struct suggestion *suggestion);
