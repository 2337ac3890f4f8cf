/*
 * When the last event of a tracepoint is closed, the kernel waits until no CPU can be running its
 * handler. That takes 40 ms or more for each, which is often longer than the recording. An io_uring
 * releases its registered files in the background, so one that holds the events takes over the
 * wait.
 */
#pragma once

#include "opener.h"

/*
 * Returns a descriptor to close after the counters and their rings, or -1. Without one, closing
 * them just takes longer.
 */
int defer_closing(const counter_vec *counters, const struct selectors *selectors);
