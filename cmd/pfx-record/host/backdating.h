/*
 * The processes that were running are read from /proc after the events are enabled, so that no
 * mapping is missed, and the result is dated back to the start. A library that was loaded in
 * between would then name the samples of the one that it replaced.
 */
#pragma once

#include "../kernel/backlog.h"
#include "../kernel/recording.h"
#include "base/map.h"

/*
 * Removes from such records the mappings that this batch of the kernel's shows to be newer. One
 * that was made after its pid's time in `read_by` cannot be among them.
 */
void backdating_correct(const struct recording *recording, struct buffer *described,
			const struct map *read_by, const struct batch *batch);
