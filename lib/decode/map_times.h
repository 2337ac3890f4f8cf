/*
 * Dates the mappings of files that the kernel gave no build id. A file can be overwritten in place
 * and keep its inode, so only the time tells which contents a process mapped.
 *
 * Mappings of one file get the same date for as long as the file does not change. They then share a
 * module, and a mapping after a change gets a module of its own.
 */
#pragma once

#include "machine/item.h"

struct map_times;

struct map_times *map_times_create(void);
void map_times_destroy(struct map_times *times);

/* The value for the mapping's `identity.mapped_by`. Mappings must come in the order of time. */
uint64_t map_times_date(struct map_times *times, const struct host *host,
			const struct sideband *mapping);
