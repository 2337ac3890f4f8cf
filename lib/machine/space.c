#include "machine/space.h"

static void hold_mapping(void *mapping)
{
	((struct mapping *)mapping)->module->users++;
}

static void drop_mapping(void *mapping)
{
	((struct mapping *)mapping)->module->users--;
}

static void skip_in_mapping(void *mapping, uint64_t size)
{
	((struct mapping *)mapping)->offset += size;
}

static const struct range_type mapping_type = { .size = sizeof(struct mapping),
						.hold = hold_mapping,
						.drop = drop_mapping,
						.skip = skip_in_mapping };

struct space space_copy(const struct space *space)
{
	return (struct space){ .mappings = range_map_copy(&space->mappings) };
}

void space_release(struct space *space)
{
	range_map_release(&space->mappings, &mapping_type);
}

void space_map(struct space *space, const struct mapping *mapping)
{
	range_map_set(&space->mappings, &mapping_type,
		      (struct range){ .start = mapping->start, .end = mapping->end },
		      mapping->module ? mapping : NULL);
}
