/* The events whose names do not depend on a PMU, such as "cycles", "LLC-load-misses", "r1a8". */
#pragma once

#include "base/util.h"

struct generic_event {
	uint32_t type;
	uint64_t config;
};

bool find_generic_event(const char *name, struct generic_event *event);
