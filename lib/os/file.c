#include "os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_regular(const struct stat *status)
{
	if (!S_ISREG(status->st_mode))
		errno = S_ISDIR(status->st_mode) ? EISDIR : ENODEV;
	return S_ISREG(status->st_mode);
}

int file_open_regular(const char *path)
{
	struct stat status;

	if (stat(path, &status) || !is_regular(&status))
		return -1;
	/* The path may have been replaced since. */
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	return fd < 0 || fstat(fd, &status) || !is_regular(&status) ? -1 : take_descriptor(&fd);
}

bool file_read_rest(int fd, struct buffer *out)
{
	for (;;) {
		char *at = buffer_room(out, 4 * KIB);
		ssize_t got = TEMP_FAILURE_RETRY(read(fd, at, out->capacity - out->size - 1));

		if (got <= 0)
			return !got;
		out->size += got;
	}
}

bool file_read(const char *path, struct buffer *out)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	return fd >= 0 && file_read_rest(fd, out);
}

char *file_read_text(const char *format, ...)
{
	AUTO(buffer_release) struct buffer path = {};
	AUTO(buffer_release) struct buffer text = {};
	va_list args;

	va_start(args, format);
	buffer_vprintf(&path, format, args);
	va_end(args);
	if (!file_read(buffer_string(&path), &text))
		return NULL;
	if (text.size && text.data[text.size - 1] == '\n')
		text.size--;
	return buffer_take_string(&text);
}

void file_glob(glob_t *paths, const char *format, ...)
{
	AUTO(buffer_release) struct buffer pattern = {};
	va_list args;

	va_start(args, format);
	buffer_vprintf(&pattern, format, args);
	va_end(args);
	glob(buffer_string(&pattern), 0, NULL, paths);
}

char *find_program(const char *name)
{
	if (strchr(name, '/'))
		return xstrdup(name);
	AUTO_FREE char *directories = xstrdup(getenv("PATH") ?: "/usr/bin:/bin");
	struct stat status;

	for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));) {
		AUTO_FREE char *path = xasprintf("%s/%s", *directory ? directory : ".", name);

		if (!stat(path, &status) && S_ISREG(status.st_mode) && !access(path, X_OK))
			return TAKE(path);
	}
	return NULL;
}

int file_in_memory(const char *name, struct bytes contents)
{
	AUTO_CLOSE int fd = memfd_create(name, MFD_CLOEXEC);

	return fd >= 0 && file_write_all(fd, contents) && !lseek(fd, 0, SEEK_SET)
		       ? take_descriptor(&fd)
		       : -1;
}

bool file_write_all(int fd, struct bytes bytes)
{
	for (size_t done = 0; done < bytes.size;) {
		ssize_t wrote = write(fd, bytes.data + done, bytes.size - done);

		if (wrote >= 0)
			done += wrote;
		else if (errno == EAGAIN) /* whoever shares the descriptor made it non-blocking */
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return false;
	}
	return true;
}

void enlarge_pipe(int fd)
{
	if (fcntl(fd, F_GETPIPE_SZ) < PIPE_SIZE)
		fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE);
}

void reserve_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/", O_PATH | O_CLOEXEC); /* gets the lowest free number */
}

void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ .rlim_cur = limit.rlim_max,
							   .rlim_max = limit.rlim_max });
}
