#include "resolve/find/identity.h"

#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include "symtab/running_kernel.h"

bool host_is_this_boot(const struct host *host)
{
	struct utsname here;

	if (host->boot_id) {
		AUTO_FREE char *boot_id = running_kernel_boot_id();

		return boot_id && !strcmp(boot_id, host->boot_id);
	}
	return host_is_here(host) && host->release && !uname(&here) &&
	       !strcmp(host->release, here.release) &&
	       (!host->ended_by || host->ended_by >= boot_time());
}

/* perf inject gives the files that it makes a generation of 1, whatever theirs is. */
static bool is_same_inode(const struct file_identity *recorded, const struct elf_file *file)
{
	uint32_t generation = recorded->generation;

	return recorded->inode == file->status.st_ino &&
	       (generation <= 1 || !file->generation || generation == file->generation);
}

/* Whether a time lies between the mapping and the end of the recording. */
static bool is_after_mapping(const struct host *host, const struct file_identity *recorded,
			     struct timespec time)
{
	return timespec_ns(time) > recorded->mapped_by && timespec_ns(time) <= host->ended_by;
}

/*
 * perf makes its table of build ids when it ends, from whatever is at each path by then. If the
 * file was replaced or overwritten between the mapping and the end, the table has the wrong id.
 */
static enum file_verdict judge_listed_id(const struct host *host,
					 const struct file_identity *recorded,
					 const struct elf_file *file)
{
	const struct stat *status = &file->status;

	if (!recorded->inode || !recorded->mapped_by || !host_is_here(host))
		return FILE_IS_RECORDED;
	bool was_changed = is_after_mapping(host, recorded, status->st_ctim);

	if (!is_same_inode(recorded, file))
		return was_changed ? FILE_IS_OTHER : FILE_IS_RECORDED;
	/*
	 * cp -p shows only in the ctime, which perf itself sets by linking a file into its cache.
	 */
	return is_after_mapping(host, recorded, status->st_mtim) ||
			       (was_changed && status->st_nlink == 1)
		       ? FILE_MAY_HAVE_CHANGED
		       : FILE_IS_RECORDED;
}

uint32_t recorded_checksum(const struct host *host, const struct file_identity *recorded)
{
	/* Only pfx-record, which gives a boot id, puts a checksum above the generation. */
	return host->boot_id ? recorded->generation >> 32 : 0;
}

enum file_verdict judge_file(const struct host *host, const struct file_identity *recorded,
			     const struct elf_file *file)
{
	uint32_t checksum = recorded_checksum(host, recorded);

	if (recorded->build_id.size)
		return build_id_matches(&recorded->build_id, &file->build_id)
			       ? judge_listed_id(host, recorded, file)
			       : FILE_IS_OTHER;
	if (checksum)
		return checksum == elf_file_checksum(file) ? FILE_IS_RECORDED : FILE_IS_OTHER;
	if (!host->name && !recorded->inode)
		return FILE_IS_ASSUMED;
	if (host->name ? !host_is_here(host)
		       : makedev(recorded->major, recorded->minor) != file->status.st_dev)
		return FILE_IS_UNVERIFIED;
	if (recorded->inode && !is_same_inode(recorded, file))
		return FILE_IS_OTHER;
	return recorded->mapped_by && latest_write_time(&file->status) > recorded->mapped_by
		       ? FILE_MAY_HAVE_CHANGED
		       : FILE_IS_RECORDED;
}
