#include "profile/weight.h"

struct error *weight_parse(void *target, const char *text)
{
	struct weight_choice *choice = target;

	if (!strcmp(text, "count"))
		*choice = (struct weight_choice){ .kind = WEIGHT_COUNT };
	else if (!strcmp(text, "period"))
		*choice = (struct weight_choice){ .kind = WEIGHT_PERIOD };
	else if (!strcmp(text, "duration"))
		*choice = (struct weight_choice){ .kind = WEIGHT_DURATION };
	else if (starts_with(text, "trace.") && text[strlen("trace.")])
		*choice = (struct weight_choice){ .kind = WEIGHT_TRACE_FIELD,
						  .field = text + strlen("trace.") };
	else
		return error_usage(
			"unknown weight '%s': the weights are count, period, duration and trace.NAME",
			text);
	return NULL;
}
