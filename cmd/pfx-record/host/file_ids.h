/* Build ids for the mappings that the kernel gave none, and for those that were there already. */
#pragma once

#include "base/build_id.h"
#include "raw/writer.h"

/* A cache of the files that have been read. */
struct file_ids;

struct file_ids *file_ids_create(void);
void file_ids_destroy(struct file_ids *files);

struct file_id {
	struct build_id build_id;
	uint32_t checksum; /* from elf_file_checksum(), if there is no build id */
};

/*
 * Identifies the very file that is mapped. The result is zeroed if the file is out of reach, or may
 * have been overwritten since `mapped_by`, which is on the wall clock.
 */
struct file_id file_ids_find(struct file_ids *files, const struct raw_mapping *mapping,
			     const char *path, uint64_t mapped_by);

/* Adds the paths that may lead to a mapped file. The list owns them. */
void file_ids_list_paths(const struct raw_mapping *mapping, const char *path, string_vec *paths);
