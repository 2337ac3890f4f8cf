/*
 * The distribution of some numbers, for their percentiles. It has a bucket for each range of 0.8%
 * that a number fell in, so it never has more than 7500. A zeroed one is empty.
 */
#pragma once

#include "base/vec.h"

struct histogram_bucket {
	uint64_t highest, count; /* of its numbers */
};

struct histogram {
	VEC(struct histogram_bucket) buckets; /* in ascending order */
	uint64_t count;
};

void histogram_release(struct histogram *histogram);
void histogram_add(struct histogram *histogram, uint64_t value);

/*
 * One of the numbers, which is less than 0.8% above the lowest that this percentage of them do not
 * exceed. For 100 it is exactly the highest. The histogram is not empty.
 */
uint64_t histogram_percentile(const struct histogram *histogram, unsigned percent);
