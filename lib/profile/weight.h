/* What a profile adds up for each sample. */
#pragma once

#include "base/error.h"

struct weight_choice {
	enum { WEIGHT_DEFAULT, WEIGHT_COUNT, WEIGHT_PERIOD, WEIGHT_TRACE_FIELD } kind;
	const char *field; /* the name of the tracepoint's field */
};

/* An option_parser for a struct weight_choice: "count", "period" or "trace.NAME". */
struct error *weight_parse(void *choice, const char *text);

/* A sum stops at the highest value, so that malloc(-1) does not make it wrap around. */
static inline uint64_t weight_add(uint64_t sum, uint64_t weight)
{
	return sum + weight < sum ? UINT64_MAX : sum + weight;
}
