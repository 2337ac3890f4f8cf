#include "symtab/code_names.h"

/* An entry is filed under the one or two buckets that it touches, among buckets of its own size. */
struct stored_name {
	struct code_name entry;
	uint64_t order;
};

struct link {
	const struct stored_name *stored;
	struct link *older;
};

enum { CLASSES = 14 };

static unsigned bucket_shift(unsigned size_class)
{
	return 9 + 4 * size_class;
}

void code_names_release(struct code_names *names)
{
	arena_release(&names->storage);
	map_release(&names->buckets);
	*names = (struct code_names){};
}

void code_names_add(struct code_names *names, const struct code_name *entry)
{
	unsigned size_class = 0;

	if (entry->end <= entry->start)
		return;
	while (size_class < CLASSES - 1 && (entry->end - entry->start) >> bucket_shift(size_class))
		size_class++;
	struct stored_name *stored = arena_alloc(&names->storage, sizeof(*stored));
	unsigned shift = bucket_shift(size_class);

	*stored = (struct stored_name){ *entry, names->count++ };
	stored->entry.name = arena_copy(&names->storage, bytes_of_string(entry->name));
	names->classes |= 1U << size_class;
	for (uint64_t bucket = entry->start >> shift; bucket <= (entry->end - 1) >> shift;
	     bucket++) {
		struct link *link = arena_alloc(&names->storage, sizeof(*link));

		*link = (struct link){ stored,
				       map_get_pointer(&names->buckets, bucket, size_class) };
		map_put_pointer(&names->buckets, bucket, size_class, link);
	}
}

static bool is_newer(const struct stored_name *a, const struct stored_name *b)
{
	return a->entry.time != b->entry.time ? a->entry.time > b->entry.time : a->order > b->order;
}

const struct code_name *code_names_find(const struct code_names *names, uint64_t address,
					uint64_t time, bool *is_ambiguous)
{
	const struct stored_name *best = NULL;
	bool disagree = false;

	for (unsigned size_class = 0; names->classes >> size_class; size_class++) {
		const struct link *link = map_get_pointer(
			&names->buckets, address >> bucket_shift(size_class), size_class);

		for (; link; link = link->older) {
			const struct code_name *entry = &link->stored->entry;

			if (address < entry->start || address >= entry->end || entry->time > time)
				continue;
			disagree |= best && strcmp(entry->name, best->entry.name) != 0;
			if (!best || is_newer(link->stored, best))
				best = link->stored;
			if (entry->time) /* entries with times are added in their order */
				break;
		}
	}
	disagree = disagree && !best->entry.time;
	if (is_ambiguous)
		*is_ambiguous = disagree;
	return best && !disagree ? &best->entry : NULL;
}
