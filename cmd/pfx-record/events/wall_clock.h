/*
 * The events of --off-cpu: one for each state of a thread. All have the same fields, so that a
 * sample of one can be reported as a sample of another (see waits/).
 *
 * What the kernel does for them differs from what their samples mean in the recording:
 *
 *	offcpu-time	samples each context switch, if the user may see the kernel
 *	runqueue-time	is a slow clock that goes on while the default task clock is paused;
 *			without that clock, it takes no samples
 *
 * A fourth event, the *carrier*, has the records of context switches, so that they can pause too.
 */
#pragma once

#include "event/thread_state.h"
#include "selector.h"

/* Adds the events of waits after the user's own. Without any of those, it adds a clock first. */
void wall_clock_add_events(const struct settings *settings, struct selectors *selectors);

/* Gives them their fields, once the options have been applied to all events. */
void wall_clock_set_fields(struct selectors *selectors);

/*
 * The index of a state's selector. SIZE_MAX if the user's events have no clock with those fields.
 */
size_t wall_clock_selector(const struct selectors *selectors, enum thread_state state);
size_t wall_clock_carrier(const struct selectors *selectors);
