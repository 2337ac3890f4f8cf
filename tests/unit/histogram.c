/* Percentiles from a histogram, against those of the sorted numbers. */
#include "profile/histogram.h"

#include "check.h"

static int compare_numbers(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void check_with(size_t count, unsigned bits)
{
	AUTO(histogram_release) struct histogram histogram = {};
	AUTO_VEC u64_vec numbers = {};

	while (numbers.count < count) {
		vec_push(&numbers, random_below(UINT64_MAX) >> (63 - random_below(bits)));
		histogram_add(&histogram, vec_last(&numbers));
	}
	vec_sort(&numbers, compare_numbers);
	for (unsigned percent = 1; percent <= 100; percent++) {
		uint64_t exact = numbers.items[(count * percent + 99) / 100 - 1];
		uint64_t found = histogram_percentile(&histogram, percent);

		CHECK(found >= exact && found - exact <= exact / 128);
	}
	CHECK(histogram_percentile(&histogram, 100) == vec_last(&numbers));
	CHECK(histogram.buckets.count <= 7500);
}

int main(void)
{
	for (size_t count = 1; count < 200000; count *= 7)
		for (unsigned bits = 4; bits <= 64; bits += 20)
			check_with(count, bits);
}
