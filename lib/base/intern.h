/*
 * Gives each distinct run of bytes a small id: 1, 2, 3 and so on, with 0 for the empty string.
 * The copies end in a NUL, are aligned to 8 and stay in place. A zeroed table is empty.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"

struct strings {
	VEC(struct bytes) list; /* by id - 1 */
	struct map ids;
	struct arena copies;
};

void strings_release(struct strings *strings);

uint32_t strings_add(struct strings *strings, struct bytes text);
/* 0 if the text was never added. */
uint32_t strings_find(const struct strings *strings, struct bytes text);

static inline struct bytes strings_bytes(const struct strings *strings, uint32_t id)
{
	return id ? strings->list.items[id - 1] : bytes_of("", 0);
}

static inline const char *strings_get(const struct strings *strings, uint32_t id)
{
	return (const char *)strings_bytes(strings, id).data;
}
