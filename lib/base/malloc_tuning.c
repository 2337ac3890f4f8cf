#include "base/malloc_tuning.h"

#include <malloc.h>

#include "base/util.h"

void tune_malloc(void)
{
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 8 * MIB);
	mallopt(M_TRIM_THRESHOLD, 64 * MIB);
	mallopt(M_TOP_PAD, 32 * MIB);
}
