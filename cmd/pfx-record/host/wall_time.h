/* The times of files are on the wall clock, and those of records on the recording's. */
#pragma once

#include "base/util.h"

/* Converts a recent time on `clock`. A time of 0, as before the recording, gives the present. */
static inline uint64_t wall_time_of(clockid_t clock, uint64_t time)
{
	uint64_t age = time ? clock_now(clock) - time : 0;

	return clock_now(CLOCK_REALTIME) - age;
}
