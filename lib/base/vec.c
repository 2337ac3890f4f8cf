#include "base/vec.h"

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	size_t least = item_size > 128 ? 2 : 8;

	*capacity = MAX(needed, MAX(*capacity * 2, least));
	return xreallocarray(items, *capacity, item_size);
}

void string_vec_release(string_vec *list)
{
	vec_each(word, list)
		free((char *)*word);
	vec_release(list);
}
