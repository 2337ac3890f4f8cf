/* From the command line to the attributes of every event, without opening anything. */
#pragma once

#include "base/report.h"
#include "selector.h"

MUST_CHECK struct error *plan_events(const struct settings *settings, struct report *report,
				     struct selectors *selectors);
