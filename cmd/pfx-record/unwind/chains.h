/*
 * Rewrites samples from the form in which the kernel takes them to the one that the stream declares
 * (selector_declared_event()): the call chain is completed from the registers and the stack dump,
 * and those are left out.
 */
#pragma once

#include "../kernel/stack_tops.h"
#include "rules.h"

/*
 * Adds `records` to `out`, and notes in `tops` where whole stacks end. Records other than such
 * samples are copied as they are.
 */
void chains_complete(const struct recording *recording, struct rules *rules,
		     struct stack_tops *tops, struct bytes records, struct buffer *out);
