/* Copies the entries that an item uses from one catalog to another, and gives it the new ids. */
#pragma once

#include "machine/id_table.h"
#include "machine/item.h"

/* Hosts and events are not copied, and keep their ids. A copier lasts until `to` is reset. */
struct catalog_copier {
	const struct catalog *from;
	struct catalog *to;
	u32_table locations; /* those copied so far: by the id in `from`, the id in `to` */
};

void catalog_copier_release(struct catalog_copier *copier);

/* Changes the item in place, along with its arrays of ids. Those must be the caller's own. */
void catalog_copier_translate(struct catalog_copier *copier, struct item *item);
