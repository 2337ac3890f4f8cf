/*
 * Completes a sample's call chain from its registers and its stack dump. This is the layer between
 * samples and unwind/walk.h: it finds each address's binary, and turns callers into locations.
 */
#pragma once

#include "resolve/resolver.h"
#include "resolve/unwind/walk.h"

struct unwinder {
	struct resolver *resolver;
	struct machine *machine;
	VEC(const struct unwind_rule *) rules; /* by location */

	/* These are about the current sample. */
	struct process *process;
	uint64_t time;
	struct stack_walk walk;
	uint32_t location; /* of the address that the walk last asked about */
	u32_vec frames;
	u64_vec raw_chain;
};

void unwinder_release(struct unwinder *unwinder);

/*
 * Adds the user frames in a sample's stack dump to its call chain, and sets PART_TRUNCATION if they
 * stop short of the root. Where CFI was missing it leaves PART_UNWIND_STATE, from which another
 * host can resume. To an arm64 chain of frame pointers it adds the caller in the link register.
 *
 * The new parts last until the next call. Returns false if it leaves the sample as it was, as it
 * does with any that lacks PART_USER_REGS.
 */
bool unwind_sample(struct unwinder *unwinder, struct sample *sample);
