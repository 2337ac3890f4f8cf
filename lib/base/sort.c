#include "base/sort.h"

enum { DIGIT_BITS = 10, DIGITS = 1 << DIGIT_BITS, FEW_ITEMS = 64, SMALL_ITEM_SIZE = 64 };

static ALWAYS_INLINE void copy_item(char *to, const char *from, size_t item_size)
{
	/* These are the usual sizes, and a call of memcpy() would take most of the time. */
	if (item_size == 32)
		memcpy(to, from, 32);
	else if (item_size == 24)
		memcpy(to, from, 24);
	else
		memcpy(to, from, item_size);
}

static void sort_by_digit(const char *from, char *to, size_t count, size_t item_size, int shift)
{
	size_t next[DIGITS + 1] = {};

	for (size_t i = 0; i < count; i++)
		next[(load_u64(from + i * item_size) >> shift) % DIGITS + 1]++;
	for (int digit = 1; digit < DIGITS; digit++)
		next[digit] += next[digit - 1];
	for (size_t i = 0; i < count; i++, from += item_size)
		copy_item(to + next[(load_u64(from) >> shift) % DIGITS]++ * item_size, from,
			  item_size);
}

/* Returns which of the two arrays has the result. */
static char *radix_sort(char *items, char *spare, size_t count, size_t item_size)
{
	uint64_t varying = 0;

	for (size_t i = 1; i < count; i++)
		varying |= load_u64(items + i * item_size) ^ load_u64(items);
	for (int shift = 0; shift < 64; shift += DIGIT_BITS) {
		if (!((varying >> shift) % DIGITS))
			continue;
		char *sorted = spare;

		sort_by_digit(items, spare, count, item_size, shift);
		spare = items;
		items = sorted;
	}
	return items;
}

/* Merges from the end, into the room that follows the first `count` items. */
static void merge(char *items, size_t count, const char *later, size_t later_count,
		  size_t item_size)
{
	while (later_count) {
		char *to = items + (count + later_count - 1) * item_size;

		if (count && load_u64(items + (count - 1) * item_size) >
				     load_u64(later + (later_count - 1) * item_size))
			copy_item(to, items + --count * item_size, item_size);
		else
			copy_item(to, later + --later_count * item_size, item_size);
	}
}

/* Clearing and summing the counters of a radix sort takes longer than sorting a few items so. */
static void insertion_sort(char *items, size_t sorted, size_t count, size_t item_size)
{
	char later[SMALL_ITEM_SIZE];

	for (; sorted < count; sorted++) {
		copy_item(later, items + sorted * item_size, item_size);
		merge(items, sorted, later, 1, item_size);
	}
}

/* Only what follows the sorted beginning is sorted, so a few additions to a table are cheap. */
void sort_by_key(void *items, size_t count, size_t item_size)
{
	char *rest = items;
	size_t sorted = 0;

	for (uint64_t last = 0; sorted < count && load_u64(rest) >= last; sorted++) {
		last = load_u64(rest);
		rest += item_size;
	}
	if (sorted == count)
		return;
	if (count <= FEW_ITEMS && item_size <= SMALL_ITEM_SIZE)
		return insertion_sort(items, sorted, count, item_size);
	AUTO_FREE char *spare = xreallocarray(NULL, count - sorted, item_size);

	if (radix_sort(rest, spare, count - sorted, item_size) == rest)
		memcpy(spare, rest, (count - sorted) * item_size);
	merge(items, sorted, spare, count - sorted, item_size);
}
