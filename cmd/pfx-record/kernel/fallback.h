/*
 * Opens an event for the first time, and settles for less if the kernel refuses it.
 *
 * A refusal is only an errno, so its reason is found by trying. An event gives up only what it must
 * in order to open, and a change that alters the meaning of its samples is announced.
 */
#pragma once

#include "../events/selector.h"
#include "base/report.h"
#include "system_call.h"

/* A zeroed one needs only its first two fields. */
struct fallbacks {
	const struct settings *settings;
	struct report *report;
	bool has_announced_clock, has_announced_user_only, has_announced_no_inherit;
};

/*
 * Returns the descriptor, or a negated errno. Afterwards the selector has the attributes that the
 * kernel accepted, which serve for all other CPUs and tasks.
 */
int fallbacks_open(struct fallbacks *fallbacks, struct selector *selector,
		   const struct selector *leader, const struct event_target *target);
