#include "base/vec.h"

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	*capacity = MAX(needed, MAX(*capacity * 2, 8));
	return xreallocarray(items, *capacity, item_size);
}

void string_vec_release(string_vec *list)
{
	vec_each(word, list)
		free((char *)*word);
	vec_release(list);
}
