#include "io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cursor.h"
#include "os/file.h"

/* A stream is compressed to be sent or kept, where size counts most. */
enum { COMPRESSION_LEVEL = 7 };

bool is_standard_stream(const char *path)
{
	return !path || !strcmp(path, "-");
}

static void examine(struct output *output)
{
	struct stat status = {};

	fstat(output->fd, &status);
	output->is_file = S_ISREG(status.st_mode);
	output->is_pipe = S_ISFIFO(status.st_mode);
	if (output->is_pipe)
		enlarge_pipe(output->fd);
}

static struct error *create_file(struct output *output, bool is_private)
{
	struct stat status;

	output->fd = open(output->name, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY,
			  is_private ? 0600 : 0666);
	if (output->fd < 0 || fstat(output->fd, &status))
		return error_errno("cannot create %s", output->name);
	if (!S_ISREG(status.st_mode))
		return NULL;
	if (is_private && (status.st_mode & 077) && fchmod(output->fd, 0600))
		return error_errno("cannot make %s private", output->name);
	return ftruncate(output->fd, 0) ? error_errno("cannot empty %s", output->name) : NULL;
}

/*
 * An empty file on standard output has just been created or truncated by the shell. The user chose
 * it, so writing goes ahead even where its mode cannot be changed.
 */
static void make_redirection_private(int fd)
{
	struct stat status;

	if (!fstat(fd, &status) && S_ISREG(status.st_mode) && !status.st_size)
		fchmod(fd, status.st_mode & S_IRWXU);
}

struct error *output_keep_old(const char *path)
{
	AUTO_FREE char *old = xasprintf("%s.old", path);

	/* Renaming over a file would make ext4 write the renamed one to the disk first. */
	if (!access(path, F_OK) && ((unlink(old) && errno != ENOENT) || rename(path, old)))
		return error_errno("cannot keep %s as %s", path, old);
	return NULL;
}

struct error *output_open(struct output *output, const char *path, unsigned flags)
{
	struct error *error = NULL;

	if (is_standard_stream(path)) {
		/* A copy, so that the tool is free to point descriptor 1 elsewhere. */
		*output = (struct output){ .name = "standard output",
					   .fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3) };
		if (output->fd < 0)
			error = error_errno("cannot write standard output");
		else if (flags & OUTPUT_PRIVATE)
			make_redirection_private(output->fd);
	} else {
		*output = (struct output){ .name = path };
		error = create_file(output, flags & OUTPUT_PRIVATE);
	}
	output->is_terminal = !error && isatty(output->fd);
	if (output->is_terminal && (flags & OUTPUT_BINARY))
		error = error_usage("binary output is not for a terminal: "
				    "pipe it to the next tool, or use -o FILE");
	if (error) {
		close_descriptor(&output->fd);
		return error;
	}
	examine(output);
	if (flags & OUTPUT_COMPRESS)
		output->compressor = compressor_create(COMPRESSION_LEVEL);
	return NULL;
}

void output_adopt(struct output *output, int fd, const char *name)
{
	*output = (struct output){ .fd = fd, .name = name };
	examine(output);
}

/*
 * For a large write the page cache takes large pages, which come from memory that has long been
 * unused. In a virtual machine that costs up to three times as much.
 */
static bool write_in_steps(const struct output *output, struct bytes bytes)
{
	size_t step = output->is_file && bytes.size > 256 * KIB ? 64 * KIB : SIZE_MAX;

	for (struct cursor rest = cursor_of(bytes, false); cursor_left(&rest);)
		if (!file_write_all(output->fd, cursor_bytes(&rest, MIN(cursor_left(&rest), step))))
			return false;
	return true;
}

static struct error *write_bytes(struct output *output, struct bytes bytes, bool last)
{
	if (output->failed)
		return NULL;
	if (output->compressor && (bytes.size || last)) {
		output->compressed.size = 0;
		compressor_add(output->compressor, bytes, last, &output->compressed);
		bytes = buffer_bytes(&output->compressed);
	}
	if (output->is_pipe)
		bytes = lender_write(&output->lender, output->fd, bytes);
	if (write_in_steps(output, bytes))
		return NULL;
	output->failed = true;
	return errno == EPIPE ? error_done() : error_errno("cannot write %s", output->name);
}

static struct error *write_buffer(struct output *output, bool last)
{
	struct bytes bytes = buffer_bytes(&output->buffer);

	output->buffer.size = 0;
	return write_bytes(output, bytes, last);
}

struct error *output_flush_with(struct output *output, struct bytes bytes)
{
	return write_buffer(output, false) ?: write_bytes(output, bytes, false);
}

struct error *output_flush(struct output *output)
{
	return write_buffer(output, false);
}

struct error *output_close(struct output *output)
{
	struct error *error = NULL;

	if (output->fd >= 0) {
		error = write_buffer(output, true);
		if (close(output->fd) && !error && !output->failed)
			error = error_errno("cannot write %s", output->name);
	}
	buffer_release(&output->buffer);
	buffer_release(&output->compressed);
	compressor_destroy(output->compressor);
	lender_release(&output->lender);
	*output = (struct output){ .fd = -1 };
	return error;
}
