/*
 * Which fields the text has for an event. perf keeps a set for each type of event, and so does
 * this.
 */
#pragma once

#include "../printer.h"

/* An error if -F asks for a field that the event's type did not record. */
MUST_CHECK struct error *text_fields_of(const struct printer *printer, const struct event *event,
					field_set *fields, field_set *requested);
