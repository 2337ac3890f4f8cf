/*
 * The kernel's language of tracepoint filters. An expression picks the same events here as it does
 * in the kernel, or is refused: what needs the kernel's memory cannot be done afterwards.
 */
#pragma once

#include "base/error.h"
#include "event/tracepoint.h"

struct expression;

/* The tracepoint outlives the result. An error has a caret at the place. */
MUST_CHECK struct error *expression_create(const char *text, const struct tracepoint *tracepoint,
					   struct expression **result);
void expression_destroy(struct expression *expression);

struct traced_event {
	struct bytes payload;
	const char *comm;
	int32_t cpu;
};

bool expression_matches(const struct expression *expression, const struct traced_event *event);
