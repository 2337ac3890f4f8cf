/* One recording, from opening the events to the closing line. */
#pragma once

#include "base/report.h"
#include "command.h"
#include "events/selector.h"

/* `arguments` are the recorder's own. Afterwards `command` has a status if it ended by itself. */
MUST_CHECK struct error *record(const struct settings *settings, struct selectors *selectors,
				char **arguments, struct report *report, struct command *command);
