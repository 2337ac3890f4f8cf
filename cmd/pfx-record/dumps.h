/*
 * Makes stack dumps no longer than they need be. They are nearly all of a recording's size, and so
 * of the recorder's work.
 */
#pragma once

#include "counters.h"

/* Adds a record. The kernel pads each dump to its full size, however little there was to copy. */
void dump_add_unpadded(const struct counters *counters, struct bytes record, struct buffer *out);

/*
 * Changes a run of records in place. The kernel copies on beyond a stack's outermost frame: into
 * the program's environment, or whatever is mapped after a thread's stack. This cuts that off, for
 * the threads that still live. It asks the kernel, and so may block.
 */
void dumps_trim_to_stacks(const struct counters *counters, struct buffer *records);
