/* An address space. A child shares its parent's until either of them changes it. */
#pragma once

#include "machine/catalog.h"

struct mapping {
	uint64_t start, end;
	uint64_t offset; /* in the module, of `start` */
	struct module *module;
	bool is_code;
	bool is_stale; /* it belongs to the program before the last exec */
};

struct space {
	VEC(struct mapping) mappings; /* sorted, and apart */
	unsigned sharers;
};

struct space *space_create(void);
struct space *space_share(struct space *space);
void space_drop(struct space *space);

const struct mapping *space_find(const struct space *space, uint64_t address);

/* Each of these first replaces a shared space with a copy. */

/* Replaces whatever lies in the mapping's range. Without a module, it only clears the range. */
void space_map(struct space **space, const struct mapping *mapping);
void space_mark_stale(struct space **space);
void space_remove_stale(struct space **space);
