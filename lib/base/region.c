#include "base/region.h"

#include <sys/mman.h>

#include "base/util.h"

void region_grow(struct region *region, size_t size)
{
	size_t rounded = MAX(region->size, 64 * KIB);

	while (rounded < size)
		rounded *= 2;
	void *start = region->start ? mremap(region->start, region->size, rounded, MREMAP_MAYMOVE)
				    : mmap(NULL, rounded, PROT_READ | PROT_WRITE,
					   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		out_of_memory();
	madvise(start, rounded, MADV_HUGEPAGE);
	*region = (struct region){ .start = start, .size = rounded };
}

void region_release(struct region *region)
{
	if (region->start)
		munmap(region->start, region->size);
	*region = (struct region){};
}
