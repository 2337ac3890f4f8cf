#include "base/sort.h"

enum { DIGIT_BITS = 9, DIGITS = 1 << DIGIT_BITS };

static void sort_by_digit(const char *from, char *to, size_t count, size_t item_size, int shift)
{
	size_t next[DIGITS + 1] = {};

	for (size_t i = 0; i < count; i++)
		next[(load_u64(from + i * item_size) >> shift) % DIGITS + 1]++;
	for (int digit = 1; digit < DIGITS; digit++)
		next[digit] += next[digit - 1];
	for (size_t i = 0; i < count; i++, from += item_size)
		memcpy(to + next[(load_u64(from) >> shift) % DIGITS]++ * item_size, from,
		       item_size);
}

void sort_by_key(void *items, size_t count, size_t item_size)
{
	char *from = items;
	uint64_t varying = 0;
	bool is_sorted = true;

	for (size_t i = 1; i < count; i++) {
		uint64_t key = load_u64(from + i * item_size);
		uint64_t previous = load_u64(from + (i - 1) * item_size);

		varying |= key ^ previous;
		is_sorted &= previous <= key;
	}
	if (is_sorted)
		return;
	AUTO_FREE char *spare = xreallocarray(NULL, count, item_size);
	char *to = spare;

	for (int shift = 0; shift < 64; shift += DIGIT_BITS) {
		if (!((varying >> shift) % DIGITS))
			continue;
		char *sorted = to;

		sort_by_digit(from, to, count, item_size, shift);
		to = from;
		from = sorted;
	}
	if (from != items)
		memcpy(items, from, count * item_size);
}
