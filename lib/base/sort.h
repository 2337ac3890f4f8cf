/* Sorting tables of addresses, which are large and on the way to the first line of output. */
#pragma once

#include "base/vec.h"

/* A stable sort, in linear time, of items that start with a 64-bit key. */
void sort_by_key(void *items, size_t count, size_t item_size);

#define vec_sort_by_key(vec) sort_by_key((vec)->items, (vec)->count, VEC_ITEM_SIZE(vec))
