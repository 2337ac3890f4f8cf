/*
 * Memory for a table that may grow to hundreds of megabytes, and is read in no order. It is in huge
 * pages, grows without being copied, and goes back to the system as soon as it is released.
 */
#pragma once

#include <stddef.h>

/* A zeroed region is empty. */
struct region {
	void *start;
	size_t size;
};

/* Grows the region to at least this size, with zeros. It may move. */
void region_grow(struct region *region, size_t size);
void region_release(struct region *region);
