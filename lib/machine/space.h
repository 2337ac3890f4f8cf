/* An address space. A zeroed one is empty, and a copy costs next to nothing. */
#pragma once

#include "base/range_map.h"
#include "machine/catalog.h"

/* How likely it is that a mapping was replaced while records were being lost. */
enum mapping_lifetime {
	/* The program, or a library that it was started with. dlclose(3) cannot remove these. */
	MAPPING_PERMANENT,
	/* Nothing suggests that it will go: it is older than the recording, or is no library. */
	MAPPING_SETTLED,
	/* A library that was, or may have been, loaded by dlopen(3) during the recording. */
	MAPPING_LOADED,
	MAPPING_LIFETIMES,
};

struct mapping {
	uint64_t start, end;
	uint64_t offset; /* in the module, of `start` */
	struct module *module;
	bool is_code;
	uint8_t lifetime;
	uint64_t version; /* that its process was given when it was mapped */
};

struct space {
	struct range_map mappings;
};

struct space space_copy(const struct space *space);
void space_release(struct space *space);

/* Replaces whatever lies in the mapping's range. Without a module, it only clears the range. */
void space_map(struct space *space, const struct mapping *mapping);

/* The mapping that contains an address, or NULL. It lasts until the space changes. */
static inline const struct mapping *space_find(const struct space *space, uint64_t address)
{
	return range_map_find(&space->mappings, address);
}

/* Walks the mappings upwards: `for (const struct mapping *m = NULL; (m = space_next(s, m));)`. */
static inline const struct mapping *space_next(const struct space *space,
					       const struct mapping *previous)
{
	return range_map_find_from(&space->mappings, previous ? previous->end : 0);
}
