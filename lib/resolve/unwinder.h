/*
 * Completes a sample's call chain from its registers and its stack dump. This is the layer between
 * samples and unwind/walk.h: it finds each address's binary, and turns callers into locations.
 */
#pragma once

#include "resolve/resolver.h"
#include "resolve/unwind/walk.h"

struct unwinder;

/* The arguments must outlive the unwinder. */
struct unwinder *unwinder_create(struct machine *machine, struct resolver *resolver);
void unwinder_destroy(struct unwinder *unwinder);

/*
 * Adds the user frames in a sample's stack dump to its call chain, and sets PART_TRUNCATION if they
 * stop short of the root. Where CFI was missing it leaves PART_UNWIND_STATE, from which another
 * host can resume. To an arm64 chain of frame pointers it adds the caller in the link register.
 *
 * The new parts last until the next call. Returns false if it leaves the sample as it was, as it
 * does with any that lacks PART_USER_REGS.
 */
bool unwind_sample(struct unwinder *unwinder, struct sample *sample);

/* The rest is for a caller that walks stacks itself. */

/*
 * Sets the target, the stack and the registers of a walk that gives all of a sample's user frames.
 * Returns false if the sample needs anything else, or nothing.
 */
bool unwinder_set_up_walk(const struct unwinder *unwinder, const struct sample *sample,
			  struct stack_walk *walk);
/* A module's table if unwind_sample() has used it, or NULL. It lasts until the catalog is reset. */
const struct unwind_table *unwinder_table(const struct unwinder *unwinder, uint32_t module);
/* No module from this id on has one. */
uint32_t unwinder_module_end(const struct unwinder *unwinder);
