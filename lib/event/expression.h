/*
 * The kernel's language of tracepoint filters. An expression picks the same events here as it does
 * in the kernel, or else it is refused: a test that reads the kernel's memory cannot be applied to
 * a recording.
 */
#pragma once

#include "base/error.h"
#include "event/tracepoint.h"

struct expression;

/* The tracepoint outlives the result. An error shows the text, with a caret under the mistake. */
MUST_CHECK struct error *expression_create(const char *text, const struct tracepoint *tracepoint,
					   struct expression **result);
void expression_destroy(struct expression *expression);

/* One hit of the tracepoint, with what an expression may test besides its fields. */
struct traced_event {
	struct bytes payload;
	const char *comm;
	int32_t cpu;
};

bool expression_matches(const struct expression *expression, const struct traced_event *event);
