#pragma once

#include "base/util.h"

/* A share for a notice. It is at least 0.1, so that it is never printed as 0. */
static inline double notice_percent(uint64_t part, uint64_t whole)
{
	return MAX(100 * (double)part / (double)whole, 0.1);
}
