/*
 * Which fields the text has for an event. As in perf, all events of one type, such as hardware or
 * tracepoint, have the same fields.
 */
#pragma once

#include "../common/printer.h"

/* An error if -F asks for a field that the event's type did not record. */
MUST_CHECK struct error *text_fields_of(const struct printer *printer, const struct event *event,
					field_set *fields, field_set *requested);
