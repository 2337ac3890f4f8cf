#include "profile/histogram.h"

/* The numbers of a bucket agree in this many of their leading bits. */
enum { SIGNIFICANT_BITS = 8 };

void histogram_release(struct histogram *histogram)
{
	vec_release(&histogram->buckets);
	histogram->count = 0;
}

void histogram_add(struct histogram *histogram, uint64_t value)
{
	uint64_t free_bits = (UINT64_MAX >> __builtin_clzll(value | 1)) >> SIGNIFICANT_BITS;
	size_t after = vec_upper_bound(&histogram->buckets, highest, value | free_bits);

	if (!after || histogram->buckets.items[after - 1].highest < (value & ~free_bits)) {
		vec_add(&histogram->buckets);
		struct histogram_bucket *added = &histogram->buckets.items[after++];

		memmove(added + 1, added, (histogram->buckets.count - after) * sizeof(*added));
		*added = (struct histogram_bucket){};
	}
	struct histogram_bucket *bucket = &histogram->buckets.items[after - 1];

	bucket->highest = MAX(bucket->highest, value);
	bucket->count++;
	histogram->count++;
}

uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent)
{
	uint64_t rank = (histogram->count * percent + 99) / 100, passed = 0;
	const struct histogram_bucket *bucket = histogram->buckets.items;

	while ((passed += bucket->count) < rank)
		bucket++;
	return bucket->highest;
}
