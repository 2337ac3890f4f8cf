/* What a profile adds up for each sample. */
#pragma once

#include "base/error.h"

struct weight_choice {
	enum {
		WEIGHT_DEFAULT,
		WEIGHT_COUNT,
		WEIGHT_PERIOD,
		WEIGHT_DURATION,
		WEIGHT_TRACE_FIELD
	} kind;
	const char *field; /* the name of the tracepoint's field */
};

/* An option_parser for a struct weight_choice: "count", "period", "duration" or "trace.NAME". */
struct error *weight_parse(void *choice, const char *text);
