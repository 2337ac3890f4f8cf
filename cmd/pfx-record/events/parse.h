/* The language of -e, which pfx-events(7) describes. */
#pragma once

#include "selector.h"

/* Adds the events of one -e. Nothing is opened, loaded or created yet. */
MUST_CHECK struct error *parse_events(const char *text, const struct settings *settings,
				      struct selectors *selectors);
