/* What a recording says is missing from it. A zeroed one has counted nothing. */
#pragma once

#include "machine/item.h"

/* In the `misc` of a SIDEBAND_LOST_SAMPLES: perf's --filter dropped these samples on purpose. */
enum { SIDEBAND_MISC_FILTERED = 1 << 15 };

struct losses {
	uint64_t records, samples; /* two counts, which may be of the same losses */
	uint64_t throttles;
	bool has_overflowed; /* pfx-record found a ring full */
};

static inline void losses_count(struct losses *losses, const struct sideband *sideband)
{
	if (sideband->kind == SIDEBAND_LOST)
		losses->records += sideband->size;
	else if (sideband->kind == SIDEBAND_LOST_SAMPLES)
		losses->samples += sideband->misc & SIDEBAND_MISC_FILTERED ? 0 : sideband->size;
	else if (sideband->kind == SIDEBAND_THROTTLE)
		losses->throttles++;
	else if (sideband->kind == SIDEBAND_OVERFLOW)
		losses->has_overflowed = true;
}

static inline uint64_t losses_total(const struct losses *losses)
{
	return MAX(losses->records, losses->samples);
}

/*
 * Whether a larger ring would have helped. The kernel also counts the samples that it never took,
 * such as the periods that a software clock missed, and those that the hardware dropped.
 */
static inline bool losses_had_full_ring(const struct losses *losses)
{
	return losses->records || losses->has_overflowed;
}
