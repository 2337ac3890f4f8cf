#include "machine/id_table.h"

static size_t entry_count(const struct id_table_head *head)
{
	return head->end % CATALOG_GENERATION_STEP;
}

void id_table_drop(void *items, struct id_table_head *head, size_t item_size)
{
	for (size_t id = 0; head->release_entry && id < entry_count(head); id++)
		head->release_entry((char *)items + id * item_size);
	head->end = 0;
}

void *id_table_extend(void *items, struct id_table_head *head, size_t item_size,
		      const struct catalog *catalog, uint32_t id)
{
	if (head->end < catalog->generation)
		id_table_drop(items, head, item_size);
	/* Ids mostly come in ascending order, so entries are added several at a time. */
	size_t count = entry_count(head), needed = ALIGN_UP((size_t)id + 1, 16);

	if (needed > head->capacity)
		items = vec_grow(items, &head->capacity, needed, item_size);
	memset((char *)items + count * item_size, 0, (needed - count) * item_size);
	head->end = catalog->generation + needed;
	return items;
}
