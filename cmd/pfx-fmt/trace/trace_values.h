/* The typed value of one field of a tracepoint. */
#pragma once

#include "../common/printer.h"

enum value_kind {
	VALUE_NONE,   /* the payload is too short */
	VALUE_NUMBER, /* in decimal */
	VALUE_TEXT,   /* not escaped; also an address, and a kernel function's name */
	VALUE_LIST,   /* "[1,2,3]" */
};

/* Adds the value to `out`. */
enum value_kind trace_value(struct printer *printer, const struct sample *sample,
			    const struct trace_field *field, struct buffer *out);
