/* The clock that the kernel stamps perf records with by default. No system call reads it. */
#pragma once

#include "base/util.h"

/*
 * Reads it from a record that this thread causes. Without the right to watch a whole CPU, that can
 * take tens of milliseconds. Returns 0 if this user may not open a perf event.
 */
uint64_t perf_clock_now(void);
