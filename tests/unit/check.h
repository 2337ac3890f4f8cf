/* What the unit tests share. Each is a program that ends at its first failed check. */
#pragma once

#include <stdio.h>

#include "base/error.h"

#define CHECK(condition)                                                                           \
	((condition) ? (void)0                                                                     \
		     : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

static inline void must(struct error *error)
{
	if (error)
		fprintf(stderr, "%s\n", error->message);
	CHECK(!error);
}

/* Seeded, so that a failure comes again. */
static inline uint64_t random_below(uint64_t limit)
{
	static uint64_t state = 1;

	state ^= state << 13;
	state ^= state >> 7;
	state ^= state << 17;
	return state % limit;
}
