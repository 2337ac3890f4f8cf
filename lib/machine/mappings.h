/* The part of machine_apply() that changes what addresses mean: mappings, JIT names and losses. */
#pragma once

#include "machine/machine.h"

/* Ignores the kinds of sideband record that have no bearing on addresses. */
void mappings_apply(struct machine *machine, uint32_t host, const struct sideband *sideband);
