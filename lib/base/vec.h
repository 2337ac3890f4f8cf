/*
 * A growing array of any type: `VEC(struct thing) things = {};`. A zeroed one is empty. Growth
 * moves the items, so pointers to them last until the next addition. The macros evaluate their
 * first argument more than once.
 */
#pragma once

#include "base/util.h"

#define VEC(type)                                                                                  \
	struct {                                                                                   \
		__typeof__(type) *items;                                                           \
		size_t count, capacity;                                                            \
	}

__attribute__((returns_nonnull)) void *vec_grow(void *items, size_t *capacity, size_t needed,
						size_t item_size);

#define VEC_ITEM_SIZE(vec) sizeof(__typeof__(*(vec)->items))

/* Makes room for `needed` items in all. */
#define vec_reserve(vec, needed)                                                                   \
	((void)(UNLIKELY((needed) > (vec)->capacity) &&                                            \
		((vec)->items =                                                                    \
			 vec_grow((vec)->items, &(vec)->capacity, needed, VEC_ITEM_SIZE(vec)))))

#define vec_push(vec, ...)                                                                         \
	({                                                                                         \
		__typeof__(*(vec)->items) pushed_ = (__VA_ARGS__);                                 \
		vec_reserve(vec, (vec)->count + 1);                                                \
		(vec)->items[(vec)->count++] = pushed_;                                            \
		(void)0;                                                                           \
	})

/* The address of an item, after adding zeroed ones up to it. For tables indexed by an id. */
#define vec_slot(vec, index)                                                                       \
	({                                                                                         \
		size_t slot_ = (index);                                                            \
		if (UNLIKELY(slot_ >= (vec)->count)) {                                             \
			if (slot_ >= (vec)->capacity)                                              \
				(vec)->items = vec_grow((vec)->items, &(vec)->capacity, slot_ + 1, \
							VEC_ITEM_SIZE(vec));                       \
			memset((vec)->items + (vec)->count, 0,                                     \
			       (slot_ + 1 - (vec)->count) * VEC_ITEM_SIZE(vec));                   \
			(vec)->count = slot_ + 1;                                                  \
		}                                                                                  \
		(vec)->items + slot_;                                                              \
	})

/* Adds a zeroed item, and gives its address. */
#define vec_add(vec) vec_slot(vec, (vec)->count)

#define vec_last(vec) ((vec)->items[(vec)->count - 1])

/* `vec_each(thing, &things) use(thing->field);` */
#define vec_each(item, vec)                                                                        \
	for (__typeof__(*(vec)->items) *(item) = (vec)->items;                                     \
	     (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define vec_sort(vec, compare)                                                                     \
	((vec)->count ? qsort((vec)->items, (vec)->count, VEC_ITEM_SIZE(vec), compare) : (void)0)

#define vec_release(vec)                                                                           \
	(free((vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->capacity = 0))

/* The scope guard of a vector, whose first member is its allocation. */
#define AUTO_VEC AUTO_FREE

/* For comparison functions: -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/*
 * In a vector sorted by `member`, the number of items whose member is at most `key`. The item
 * before that index is the last one that starts at or before the key.
 */
#define vec_upper_bound(vec, member, key)                                                          \
	({                                                                                         \
		size_t low_ = 0, high_ = (vec)->count;                                             \
		while (low_ < high_) {                                                             \
			size_t middle_ = low_ + (high_ - low_) / 2;                                \
			if ((vec)->items[middle_].member <= (key))                                 \
				low_ = middle_ + 1;                                                \
			else                                                                       \
				high_ = middle_;                                                   \
		}                                                                                  \
		low_;                                                                              \
	})

/* A vector as a binary heap, whose first item is the earliest. `is_before` takes two by value. */
#define vec_heap_push(vec, item, is_before)                                                        \
	({                                                                                         \
		__auto_type rising_ = (item);                                                      \
		size_t at_ = (vec)->count;                                                         \
		vec_add(vec);                                                                      \
		for (; at_ && is_before(rising_, (vec)->items[(at_ - 1) / 2]);                     \
		     at_ = (at_ - 1) / 2)                                                          \
			(vec)->items[at_] = (vec)->items[(at_ - 1) / 2];                           \
		(void)((vec)->items[at_] = rising_);                                               \
	})

#define vec_heap_replace_first(vec, item, is_before)                                               \
	({                                                                                         \
		__auto_type sinking_ = (item);                                                     \
		__auto_type heap_ = (vec)->items;                                                  \
		size_t at_ = 0, count_ = (vec)->count;                                             \
		for (size_t child_; (child_ = 2 * at_ + 1) < count_; at_ = child_) {               \
			child_ += child_ + 1 < count_ &&                                           \
				  is_before(heap_[child_ + 1], heap_[child_]);                     \
			if (!is_before(heap_[child_], sinking_))                                   \
				break;                                                             \
			heap_[at_] = heap_[child_];                                                \
		}                                                                                  \
		(void)(heap_[at_] = sinking_);                                                     \
	})

typedef VEC(uint32_t) u32_vec;
typedef VEC(uint64_t) u64_vec;
typedef VEC(const char *) string_vec;

/* For one that owns its strings. */
void string_vec_release(string_vec *list);
