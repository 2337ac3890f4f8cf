#include "destination.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* /dev/stdout can lead to a regular file, which is still not ours to rename. */
static bool is_replaceable(const char *path)
{
	struct stat status;

	if (is_standard_stream(path) || starts_with(path, "/dev/std") ||
	    starts_with(path, "/dev/fd/") || starts_with(path, "/proc/"))
		return false;
	return stat(path, &status) ? errno == ENOENT : S_ISREG(status.st_mode);
}

struct error *destination_open(struct destination *destination, const char *path)
{
	*destination = (struct destination){ .output.fd = -1 };
	if (is_replaceable(path)) {
		destination->path = realpath(path, NULL) ?: xstrdup(path);
		AUTO_FREE char *temporary = xasprintf("%s.XXXXXX", destination->path);
		int fd = mkostemp(temporary, O_CLOEXEC); /* with mode 0600 */

		if (fd < 0)
			return error_errno("cannot create %s", path);
		destination->temporary = TAKE(temporary);
		output_adopt(&destination->output, fd, path);
	} else {
		TRY(output_open(&destination->output, path, OUTPUT_BINARY | OUTPUT_PRIVATE));
	}

	return NULL;
}

struct error *destination_commit(struct destination *destination)
{
	if (!destination->temporary)
		return NULL;
	TRY(output_keep_old(destination->path));
	if (rename(destination->temporary, destination->path))
		return error_errno("cannot create %s", destination->path);
	free(TAKE(destination->temporary));
	return NULL;
}

struct error *destination_close(struct destination *destination)
{
	if (destination->temporary)
		unlink(destination->temporary);
	free(TAKE(destination->temporary));
	free(TAKE(destination->path));
	return output_close(&destination->output);
}
