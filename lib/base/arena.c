#include "base/arena.h"

void arena_release(struct arena *arena)
{
	vec_each(block, &arena->blocks)
		free(*block);
	vec_release(&arena->blocks);
	*arena = (struct arena){};
}

void *arena_alloc(struct arena *arena, size_t size)
{
	size = ALIGN_UP(MAX(size, 1), 8);
	if (size > arena->left) {
		/* Blocks grow with the arena, since many arenas stay tiny. */
		size_t usual = MIN(arena->size + 512, 256 * KIB);

		arena->left = MAX(size, usual);
		arena->free = xreallocarray(NULL, arena->left, 1);
		arena->size += arena->left;
		vec_push(&arena->blocks, arena->free);
	}
	arena->free += size;
	arena->left -= size;
	return arena->free - size;
}

void *arena_copy(struct arena *arena, struct bytes bytes)
{
	char *copy = arena_alloc(arena, bytes.size + 1);

	if (bytes.size)
		memcpy(copy, bytes.data, bytes.size);
	copy[bytes.size] = '\0';
	return copy;
}
