/* All the events that can be named on this machine: for --list, and for suggestions. */
#pragma once

#include "base/report.h"
#include "extension.h"
#include "suggestion.h"

struct list_options {
	bool names_only, long_descriptions;
};

/* Prints the list. The operands are globs and kinds of event, or else "sdt" and binaries. */
MUST_CHECK struct error *list_events(const struct settings *settings,
				     const struct event_extension *extension,
				     const struct list_options *options, struct report *report,
				     struct buffer *out);

/* Offers the name of every event to a suggestion. */
void suggest_event(struct suggestion *suggestion);
