#include "base/malloc_tuning.h"

#include <malloc.h>
#include <sys/mman.h>

#include "base/util.h"

void prefer_huge_pages(void *start, size_t size)
{
	size_t before = -(uintptr_t)start % (2 * MIB);

	if (size > before)
		madvise((char *)start + before, size - before, MADV_HUGEPAGE);
}

void tune_malloc(void)
{
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, 8 * MIB);
	mallopt(M_TRIM_THRESHOLD, 64 * MIB);
	mallopt(M_TOP_PAD, 32 * MIB);
}
