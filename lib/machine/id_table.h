/*
 * What a stage has worked out for each id of one of the catalog's tables:
 *
 *	ID_TABLE(uint32_t) verdicts = {};
 *
 *	uint32_t *verdict = id_table_slot(&verdicts, catalog, location);
 *	if (!*verdict)
 *		*verdict = judge(location);
 *
 * A reset of the catalog gives its ids new meanings. The table notices that and empties itself, so
 * its owner has nothing to do at ITEM_RESET. Hosts and events keep their ids through a reset, and a
 * plain vector serves for them.
 *
 * A zeroed table is empty, and a new entry is zeroed. Entries move when the table grows. The macros
 * evaluate their first argument more than once.
 */
#pragma once

#include "machine/catalog.h"

struct id_table_head {
	/*
	 * The catalog's generation plus the number of entries. Generations are further apart than
	 * any two ids, so one comparison finds both an id past the end and a table that is stale.
	 */
	uint64_t end;
	size_t capacity;
	/* If set, this is called for each entry that is dropped, even for a zeroed one. */
	void (*release_entry)(void *entry);
};

#define ID_TABLE(type)                                                                             \
	struct {                                                                                   \
		__typeof__(type) *items;                                                           \
		struct id_table_head head;                                                         \
	}

typedef ID_TABLE(uint32_t) u32_table;

/* Whether `items[id]` exists and is about the catalog's present entry of that id. */
#define id_table_has(table, catalog, id)                                                           \
	LIKELY((catalog)->generation + (uint32_t)(id) < (table)->head.end)

/* The value of an entry that is a number or a pointer, or 0 if there is none. */
#define id_table_get(table, catalog, id) (id_table_has(table, catalog, id) ? (table)->items[id] : 0)

/* The first id without an entry. A loop over many ids can keep this in a register. */
#define id_table_end(table, catalog)                                                               \
	(MAX((table)->head.end, (catalog)->generation) - (catalog)->generation)

/* The address of an entry, which is added if there is none. */
#define id_table_slot(table, catalog, id)                                                          \
	({                                                                                         \
		uint32_t id_ = (id);                                                               \
		if (!id_table_has(table, catalog, id_))                                            \
			(table)->items = id_table_extend((table)->items, &(table)->head,           \
							 VEC_ITEM_SIZE(table), catalog, id_);      \
		(table)->items + id_;                                                              \
	})

/*
 * Whether the table has no entry for the present generation. An owner whose entries point into
 * other storage can empty that storage when this is true.
 */
#define id_table_is_empty(table, catalog) (!id_table_has(table, catalog, 0))

/* Drops every entry, and keeps the storage. */
#define id_table_clear(table) id_table_drop((table)->items, &(table)->head, VEC_ITEM_SIZE(table))

#define id_table_release(table)                                                                    \
	(id_table_clear(table), free((table)->items), (table)->items = NULL,                       \
	 (void)((table)->head.capacity = 0))

/* These two serve the macros. */
__attribute__((returns_nonnull)) void *id_table_extend(void *items, struct id_table_head *head,
						       size_t item_size,
						       const struct catalog *catalog, uint32_t id);
void id_table_drop(void *items, struct id_table_head *head, size_t item_size);
