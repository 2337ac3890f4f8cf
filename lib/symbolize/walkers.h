/*
 * A stage that unwinds stack dumps on the other CPUs. It holds the items in batches, has a job walk
 * the stacks of each, and passes them on in order with their call chains complete.
 *
 * It is only a shortcut. A job reads nothing but .eh_frame, of binaries that the unwinder has
 * opened. A sample that needs more is passed on as it came, for the unwinder, which would have
 * given the others the same frames. Nothing is held while the machine's tasks or code change,
 * so later stages find the machine as they would without this one.
 */
#pragma once

#include "io/input.h"
#include "resolve/unwinder.h"
#include "stage/stage.h"

struct walkers;

/*
 * Only dumps that lie in a mapped input are held: copying one costs as much as walking it. The
 * result is NULL if there is no other CPU. The arguments outlive it.
 */
struct walkers *walkers_create(struct machine *machine, const struct unwinder *unwinder,
			       const struct input *input, struct stage next);
/* The stage must have had ITEM_END, unless it has had no item. */
void walkers_destroy(struct walkers *walkers);

/* Whether the stage has to see an item. Any other can go straight to the next one. */
bool walkers_want(const struct walkers *walkers, const struct item *item);
MUST_CHECK struct error *walkers_take(struct walkers *walkers, struct item *item);
