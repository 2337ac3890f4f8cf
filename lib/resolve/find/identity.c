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
	return recorded->inode == file->status.st_ino &&
	       (recorded->generation <= 1 || !file->generation ||
		recorded->generation == file->generation);
}

/*
 * perf reads its table of build ids when it ends, from whatever is at each path by then. A file
 * that appeared there after the mapping, and before the end, is not the one that was mapped.
 */
static bool was_replaced_meanwhile(const struct host *host, const struct file_identity *recorded,
				   const struct elf_file *file)
{
	uint64_t changed = timespec_ns(file->status.st_ctim);

	return recorded->inode && recorded->mapped_by && changed > recorded->mapped_by &&
	       changed <= host->ended_by && !is_same_inode(recorded, file) && host_is_here(host);
}

enum file_verdict judge_file(const struct host *host, const struct file_identity *recorded,
			     const struct elf_file *file)
{
	if (recorded->build_id.size)
		return build_id_matches(&recorded->build_id, &file->build_id) &&
				       !was_replaced_meanwhile(host, recorded, file)
			       ? FILE_IS_RECORDED
			       : FILE_IS_OTHER;
	if (!host->name && !recorded->inode)
		return FILE_IS_ASSUMED;
	if (host->name ? !host_is_here(host)
		       : makedev(recorded->major, recorded->minor) != file->status.st_dev)
		return FILE_IS_UNVERIFIED;
	/*
	 * A rebuild may reuse the inode. Removing a file changes its status, but not its contents.
	 */
	uint64_t changed =
		timespec_ns(file->status.st_nlink ? file->status.st_ctim : file->status.st_mtim);

	return (recorded->inode && !is_same_inode(recorded, file)) ||
			       (recorded->mapped_by && changed > recorded->mapped_by)
		       ? FILE_IS_OTHER
		       : FILE_IS_RECORDED;
}
