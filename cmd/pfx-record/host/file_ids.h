/* Build ids for the mappings that the kernel gave none, and for those that were there already. */
#pragma once

#include "base/build_id.h"
#include "raw/writer.h"

/* A cache of the files that have been read. */
struct file_ids;

struct file_ids *file_ids_create(void);
void file_ids_destroy(struct file_ids *files);

/* The id of the very file that is mapped. It is empty if the file has none, or is out of reach. */
struct build_id file_ids_find(struct file_ids *files, const struct raw_mapping *mapping,
			      const char *path);
