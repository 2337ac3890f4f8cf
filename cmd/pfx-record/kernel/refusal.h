/* What to do when the kernel refuses an event: settle for less, or say why. */
#pragma once

#include "../events/selector.h"
#include "base/report.h"

struct fallbacks {
	const struct settings *settings;
	struct report *report;
	bool has_announced_clock, has_announced_user_only;
};

/*
 * Changes the event to one that the kernel may take, after it gave `cause`. False if none is left.
 */
bool fall_back(struct fallbacks *fallbacks, struct selector *selector,
	       const struct selector *leader, int cause);

/* `selector` is NULL where even an event that counts nothing was refused. */
MUST_CHECK struct error *explain_refusal(const struct settings *settings,
					 const struct selector *selector, int cause);

MUST_CHECK struct error *explain_filter_refusal(const struct selector *selector, int cause);
MUST_CHECK struct error *explain_ring_refusal(size_t size, size_t count, int cause);
