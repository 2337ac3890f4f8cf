/* Build ids for the mappings that the kernel gave none, and for those that were there already. */
#pragma once

#include "base/build_id.h"
#include "base/map.h"
#include "base/vec.h"
#include "raw/writer.h"

/* A zeroed one is empty. */
struct file_ids {
	struct map by_file; /* by inode and time of change: an index in `ids`, plus one */
	VEC(struct build_id) ids;
};

void file_ids_release(struct file_ids *files);

/* The id of the very file that is mapped. Empty if it has none, or is out of reach. */
struct build_id file_ids_find(struct file_ids *files, const struct raw_mapping *mapping,
			      const char *path);
