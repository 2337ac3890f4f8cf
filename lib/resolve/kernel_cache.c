#include "resolve/kernel_cache.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "symtab/kallsyms.h"

enum {
	COMPARED = 2 * KIB
};

/* Under sudo, HOME may be another user's. */
static bool is_own(const char *path)
{
	struct stat status;

	return path && !stat(path, &status) && status.st_uid == geteuid();
}

static char *cache_path(bool creates_folders)
{
	const char *chosen = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");

	if (!is_own(chosen ?: home))
		return NULL;
	AUTO_FREE char *caches = chosen ? xstrdup(chosen) : xasprintf("%s/.cache", home);
	AUTO_FREE char *folder = xasprintf("%s/pfx", caches);

	if (creates_folders) {
		mkdir(caches, 0700);
		mkdir(folder, 0700);
	}
	return xasprintf("%s/kallsyms", folder);
}

/* The copy's first line names the boot, and its size tells a whole copy from a cut one. */
static char *first_line(size_t size)
{
	AUTO_FREE char *boot = running_kernel_boot_id();

	return boot && *boot ? xasprintf("boot %s, %10zu bytes\n", boot, size) : NULL;
}

char *kernel_cache_find(void)
{
	AUTO_FREE char *path = cache_path(false);
	AUTO_CLOSE int copy = is_own(path) ? file_open_regular(path) : -1;
	AUTO_CLOSE int live = open(PROC_KALLSYMS, O_RDONLY | O_CLOEXEC);
	AUTO_FREE char *expected = first_line(0);
	char kept[COMPARED], listed[COMPARED];
	off_t size = lseek(copy, 0, SEEK_END);

	if (!expected || size < COMPARED)
		return NULL;
	size_t start = strlen(expected);
	AUTO_FREE char *line = first_line(size - start);

	/* The kernel may have begun to hide its addresses from this user. */
	return line && pread(copy, kept, COMPARED, 0) == COMPARED && !memcmp(kept, line, start) &&
			       read(live, listed, COMPARED) == COMPARED &&
			       !memcmp(kept + start, listed, COMPARED - start)
		       ? TAKE(path)
		       : NULL;
}

void kernel_cache_store(struct bytes kallsyms)
{
	/* The symbols of modules and of generated code come last, with their owners in brackets. */
	const uint8_t *bracket = memchr(kallsyms.data, '[', kallsyms.size);
	const uint8_t *end = memrchr(kallsyms.data, '\n',
				     bracket ? (size_t)(bracket - kallsyms.data) : kallsyms.size);
	struct bytes image = bytes_of(kallsyms.data, end ? end + 1 - kallsyms.data : 0);
	AUTO_FREE char *line = first_line(image.size);
	AUTO_FREE char *path = line ? cache_path(true) : NULL;
	AUTO_FREE char *unfinished = path ? xasprintf("%s.XXXXXX", path) : NULL;
	AUTO_CLOSE int fd = unfinished ? mkostemp(unfinished, O_CLOEXEC) : -1;

	if (fd >= 0 && !(file_write_all(fd, bytes_of_string(line)) && file_write_all(fd, image) &&
			 !rename(unfinished, path)))
		unlink(unfinished);
}
