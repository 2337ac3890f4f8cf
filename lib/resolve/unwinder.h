/* Turns a sample's stack dump into frames. */
#pragma once

#include "resolve/resolver.h"
#include "resolve/unwind/rule.h"

struct unwinder {
	struct resolver *resolver;
	VEC(const struct unwind_rule *) rules; /* by location; empty it when the catalog is reset */
	u32_vec frames;
	struct unwind_registers stopped_at;
};

void unwinder_release(struct unwinder *unwinder);

/*
 * Adds the user's frames to the sample's call chain, and says in PART_TRUNCATION if they stop short
 * of the root. Where tables were lacking it leaves PART_UNWIND_STATE, from which another host can
 * go on. The new parts last until the next call. False if the sample has nothing to unwind.
 */
bool unwind_sample(struct unwinder *unwinder, struct sample *sample);
