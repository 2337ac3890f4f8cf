/* Many small allocations that never move and are freed together. A zeroed one is empty. */
#pragma once

#include "base/vec.h"

struct arena {
	VEC(char *) blocks;
	char *free;  /* the unused end of the current block */
	size_t left; /* its size */
	size_t size; /* of all the blocks */
};

void arena_release(struct arena *arena);

/* Uninitialized, and aligned to 8. */
void *arena_alloc(struct arena *arena, size_t size);
/* A copy with a NUL after it. */
void *arena_copy(struct arena *arena, struct bytes bytes);
