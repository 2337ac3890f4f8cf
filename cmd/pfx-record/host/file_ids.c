#include "file_ids.h"

#include "base/map.h"
#include "os/procfs.h"
#include "symtab/elf.h"

enum { FILES_MAX = 1 << 16 };

struct file_ids {
	struct map by_file; /* by inode and time of change: an index in `ids`, plus one */
	VEC(struct file_id) ids;
};

struct file_ids *file_ids_create(void)
{
	return xcalloc(1, sizeof(struct file_ids));
}

static void forget_files(struct file_ids *files)
{
	map_release(&files->by_file);
	vec_release(&files->ids);
}

void file_ids_destroy(struct file_ids *files)
{
	if (files)
		forget_files(files);
	free(files);
}

static struct file_id read_id(const char *path, const struct stat *status, uint64_t generation)
{
	AUTO_ELF struct elf_file *file = elf_file_open(path);

	if (!file || !elf_file_is_inode(file, status) ||
	    timespec_ns(file->status.st_ctim) != timespec_ns(status->st_ctim) ||
	    (generation && file->generation && generation != file->generation))
		return (struct file_id){};
	struct file_id id = { .build_id = file->build_id,
			      .checksum = file->build_id.size ? 0 : elf_file_checksum(file) };

	return elf_file_has_changed(file) ? (struct file_id){} : id;
}

/* False if the path does not lead to the mapped inode. */
static bool try_path(struct file_ids *files, const struct raw_mapping *mapping, const char *path,
		     uint64_t mapped_by, struct file_id *id)
{
	struct stat status;

	if (stat(path, &status) || !S_ISREG(status.st_mode) || status.st_ino != mapping->inode)
		return false;
	uint64_t written = latest_write_time(&status);

	/* A time in the future is from a clock that was wrong, and says nothing. */
	if (written > mapped_by && written <= clock_now(CLOCK_REALTIME))
		return true;
	uint64_t version = hash_pair(hash_pair(status.st_dev, mapping->generation),
				     timespec_ns(status.st_ctim));

	if (files->ids.count >= FILES_MAX)
		forget_files(files);
	if (!map_get(&files->by_file, status.st_ino, version)) {
		vec_push(&files->ids, read_id(path, &status, mapping->generation));
		map_put(&files->by_file, status.st_ino, version, files->ids.count);
	}
	*id = files->ids.items[map_get(&files->by_file, status.st_ino, version) - 1];
	return true;
}

struct file_id file_ids_find(struct file_ids *files, const struct raw_mapping *mapping,
			     const char *path, uint64_t mapped_by)
{
	AUTO(string_vec_release) string_vec paths = {};
	struct file_id id = {};

	file_ids_list_paths(mapping, path, &paths);
	vec_each(candidate, &paths)
		if (try_path(files, mapping, *candidate, mapped_by, &id))
			break;
	return id;
}

void file_ids_list_paths(const struct raw_mapping *mapping, const char *path, string_vec *paths)
{
	vec_push(paths, procfs_path_of_mapping(mapping->pid, mapping->address,
					       mapping->address + mapping->size));
	vec_push(paths, procfs_path_in_root(mapping->pid, path));
	vec_push(paths, xstrdup(path));
	vec_push(paths, xasprintf("/proc/%d/exe", mapping->pid));
}
