#include "stage/catalog_copier.h"

void catalog_copier_release(struct catalog_copier *copier)
{
	id_table_release(&copier->locations);
}

static uint32_t copy_string(const struct catalog_copier *copier, uint32_t id)
{
	return id ? catalog_add_bytes(copier->to, catalog_bytes(copier->from, id)) : 0;
}

static uint32_t copy_thread(const struct catalog_copier *copier, uint32_t id)
{
	struct thread thread = *catalog_thread(copier->from, id);

	thread.name = copy_string(copier, thread.name);
	return id ? catalog_add_thread(copier->to, &thread) : 0;
}

static uint32_t copy_symbol(const struct catalog_copier *copier, uint32_t id)
{
	struct symbol symbol = *catalog_symbol(copier->from, id);

	symbol.name = copy_string(copier, symbol.name);
	return id ? catalog_add_symbol(copier->to, &symbol) : 0;
}

static uint32_t copy_site(const struct catalog_copier *copier, uint32_t id)
{
	struct site site = *catalog_site(copier->from, id);
	AUTO_VEC VEC(struct inline_frame) inlines = {};

	for (size_t i = 0; i < site.inline_count; i++) {
		struct inline_frame frame = *site_inline(copier->from, &site, i);

		frame.name = copy_string(copier, frame.name);
		frame.line.file = copy_string(copier, frame.line.file);
		vec_push(&inlines, frame);
	}
	if (site.module)
		site.module = catalog_add_module(copier->to, site_module(copier->from, &site))->id;
	site.symbol = copy_symbol(copier, site.symbol);
	site.line.file = copy_string(copier, site.line.file);
	return id ? catalog_merge_site(copier->to, &site, inlines.items) : 0;
}

static uint32_t copy_location(struct catalog_copier *copier, uint32_t id)
{
	uint32_t *copy = id_table_slot(&copier->locations, copier->from, id);

	if (id && !*copy) {
		struct location location = *catalog_location(copier->from, id);

		location.site = copy_site(copier, location.site);
		*copy = catalog_add_location(copier->to, &location);
	}
	return *copy;
}

void catalog_copier_translate(struct catalog_copier *copier, struct item *item)
{
	if (item->kind == ITEM_SIDEBAND)
		item->sideband->thread = copy_thread(copier, item->sideband->thread);
	if (item->kind != ITEM_SAMPLE)
		return;
	struct sample *sample = item->sample;

	sample->thread = copy_thread(copier, sample->thread);
	sample->location = copy_location(copier, sample->location);
	sample_each_part(part, sample, PARTS_OF_IDS) {
		struct ids ids = sample_ids(sample, part);

		for (uint32_t *id = (uint32_t *)ids.items; id < ids.items + ids.count; id++)
			*id = part_is_in(part, PARTS_OF_LOCATIONS) ? copy_location(copier, *id)
			      : part_is_in(part, PARTS_OF_STRINGS) ? copy_string(copier, *id)
								   : copy_thread(copier, *id);
	}
}
