/* The records with which a new file starts, so that it needs none of the files before it. */
#pragma once

#include "../kernel/recording.h"
#include "machine/machine.h"

/*
 * Adds records that bring a reader's machine to the state of this one: the cgroups, the kernel's
 * generated code, and the tasks with their mappings and JIT names. The tasks of the first
 * `old_exits` exits are left out.
 */
void carry_over(const struct recording *recording, struct machine *machine, uint32_t host,
		uint64_t old_exits, struct buffer *out);
