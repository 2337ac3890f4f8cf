#include "machine/space.h"

struct space *space_create(void)
{
	return space_share(xcalloc(1, sizeof(struct space)));
}

struct space *space_share(struct space *space)
{
	space->sharers++;
	return space;
}

void space_drop(struct space *space)
{
	if (!space || --space->sharers)
		return;
	vec_each(mapping, &space->mappings)
		mapping->module->users--;
	vec_release(&space->mappings);
	free(space);
}

const struct mapping *space_find(const struct space *space, uint64_t address)
{
	size_t after = vec_upper_bound(&space->mappings, start, address);

	return after && address < space->mappings.items[after - 1].end
		       ? &space->mappings.items[after - 1]
		       : NULL;
}

static struct space *unshare(struct space **slot)
{
	struct space *shared = *slot;

	if (shared->sharers == 1)
		return shared;
	*slot = space_create();
	vec_reserve(&(*slot)->mappings, shared->mappings.count);
	vec_each(mapping, &shared->mappings) {
		mapping->module->users++;
		vec_push(&(*slot)->mappings, *mapping);
	}
	shared->sharers--;
	return *slot;
}

void space_map(struct space **slot, const struct mapping *mapping)
{
	if (mapping->end <= mapping->start)
		return;
	struct space *space = unshare(slot);
	size_t first = vec_upper_bound(&space->mappings, end, mapping->start);
	size_t after = vec_upper_bound(&space->mappings, start, mapping->end - 1);
	struct mapping pieces[3];
	size_t count = 0;

	vec_reserve(&space->mappings, space->mappings.count + 2);
	struct mapping *all = space->mappings.items;

	if (first < after && all[first].start < mapping->start) {
		pieces[count] = all[first];
		pieces[count++].end = mapping->start;
	}
	if (mapping->module)
		pieces[count++] = *mapping;
	if (first < after && all[after - 1].end > mapping->end) {
		pieces[count] = all[after - 1];
		pieces[count].offset += mapping->end - pieces[count].start;
		pieces[count++].start = mapping->end;
	}
	for (size_t i = 0; i < count; i++)
		pieces[i].module->users++;
	for (size_t i = first; i < after; i++)
		all[i].module->users--;
	memmove(all + first + count, all + after, (space->mappings.count - after) * sizeof(*all));
	memcpy(all + first, pieces, count * sizeof(*all));
	space->mappings.count += first + count - after;
}

void space_mark_stale(struct space **slot)
{
	struct space *space = unshare(slot);

	vec_each(mapping, &space->mappings)
		mapping->is_stale = true;
}

void space_remove_stale(struct space **slot)
{
	struct space *space = unshare(slot);
	size_t kept = 0;

	vec_each(mapping, &space->mappings) {
		if (mapping->is_stale)
			mapping->module->users--;
		else
			space->mappings.items[kept++] = *mapping;
	}
	space->mappings.count = kept;
}
