#include "symtab/binary_cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/sort.h"
#include "os/cache.h"

/* Each addition lists the directory, so the number of entries is bounded too. */
enum { ENTRIES_MAX = 4096 };

/* A copy leaves this much free, as the recording may be on the same file system. */
#define FREE_SPACE_MIN (256 * MIB)

struct build_id binary_cache_key(const struct build_id *id, uint32_t checksum)
{
	return id->size || !checksum ? *id : build_id_of(bytes_of(&checksum, sizeof(checksum)));
}

/* Recordings hold at most BUILD_ID_PERF_MAX bytes of an id. */
static char *entry_path(const struct build_id *key, bool creates_directories)
{
	AUTO_FREE char *name =
		xasprintf("binaries/%.*s", 2 * BUILD_ID_PERF_MAX, build_id_text(key).hex);

	return cache_path(name, creates_directories);
}

char *binary_cache_find(const struct build_id *key)
{
	AUTO_FREE char *path = entry_path(key, false);

	return file_is_own(path) ? TAKE(path) : NULL;
}

struct entry {
	uint64_t used_at, size;
	char *name;
};

/* The unfinished copies of other recorders count too, and so age out if those were killed. */
static void remove_oldest(const char *path, uint64_t size_max)
{
	AUTO_FREE char *parent = bytes_dup(bytes_of(path, basename(path) - path));
	AUTO_VEC VEC(struct entry) entries = {};
	DIR *directory = opendir(parent);
	uint64_t size = 0;
	struct stat status;

	if (!directory)
		return;
	for (const struct dirent *found; (found = readdir(directory));) {
		if (fstatat(dirfd(directory), found->d_name, &status, AT_SYMLINK_NOFOLLOW) ||
		    !S_ISREG(status.st_mode))
			continue;
		vec_push(&entries, (struct entry){ .used_at = timespec_ns(status.st_mtim),
						   .size = status.st_size,
						   .name = xstrdup(found->d_name) });
		size += status.st_size;
	}
	vec_sort_by_key(&entries);
	vec_each(entry, &entries) {
		if (size > size_max || &vec_last(&entries) - entry >= ENTRIES_MAX) {
			unlinkat(dirfd(directory), entry->name, 0);
			size -= entry->size;
		}
		free(entry->name);
	}
	closedir(directory);
}

/* Leaves the reason for a failure in errno. */
static bool clone_or_copy(int from, int to, off_t size)
{
	struct statvfs space;

	if (!ioctl(to, FICLONE, from))
		return true;
	if (!fstatvfs(to, &space) && space.f_blocks &&
	    space.f_bavail * space.f_frsize < size + FREE_SPACE_MIN) {
		errno = ENOSPC;
		return false;
	}
	for (off_t offset = 0; offset < size;) {
		ssize_t copied = sendfile(to, from, &offset, size - offset);

		if (copied <= 0)
			return !copied; /* The file has shrunk, which the caller finds out. */
	}
	return true;
}

static struct error *fill(int to, const char *path, int from, const struct stat *before)
{
	bool is_copied = clone_or_copy(from, to, before->st_size);
	struct stat after;

	if (close(to) || !is_copied || fstat(from, &after))
		return error_errno("cannot write %s", path);
	if (after.st_size != before->st_size ||
	    timespec_ns(after.st_mtim) != timespec_ns(before->st_mtim))
		return error_new("it was overwritten during the copy");
	return NULL;
}

struct error *binary_cache_store(const struct build_id *key, int fd, uint64_t size_max)
{
	AUTO_FREE char *path = entry_path(key, true);
	struct stat status, kept;

	if (!path)
		return error_new("there is no cache: set XDG_CACHE_HOME to an existing directory "
				 "that this user owns");
	if (fstat(fd, &status))
		return error_errno("cannot read it");
	/* Stripping keeps a build id, and the larger file has more names. */
	if (!stat(path, &kept) && kept.st_size >= status.st_size &&
	    !utimensat(AT_FDCWD, path, NULL, 0))
		return NULL;
	if ((uint64_t)status.st_size > size_max)
		return error_new("it is larger than the cache: raise PFX_CACHE_SIZE");
	remove_oldest(path, size_max - status.st_size);

	AUTO_FREE char *unfinished = xasprintf("%s.XXXXXX", path);
	int copy = mkostemp(unfinished, O_CLOEXEC); /* with mode 0600 */

	if (copy < 0)
		return error_errno("cannot create %s", path);
	struct error *error = fill(copy, path, fd, &status);

	if (!error && rename(unfinished, path))
		error = error_errno("cannot create %s", path);
	if (error)
		unlink(unfinished);
	remove_oldest(path, size_max); /* Other recorders may have added theirs meanwhile. */
	return error;
}
