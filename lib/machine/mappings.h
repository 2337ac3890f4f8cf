/* The part of machine_apply() that changes what addresses mean: mappings, JIT names and losses. */
#pragma once

#include "machine/machine.h"

/* Ignores the kinds of sideband record that have no bearing on addresses. */
void mappings_apply(struct machine *machine, uint32_t host, const struct sideband *sideband);

/* Whether a record maps anonymous data over nothing else, as each growth of a heap does. */
bool mappings_adds_only_data(const struct machine *machine, uint32_t host,
			     const struct sideband *sideband);
