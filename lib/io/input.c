#include "io/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>

#include <sys/mman.h>
#include <unistd.h>

#include "io/lender.h"
#include "io/output.h"
#include "io/pager.h"
#include "os/file.h"

enum { READ_SIZE = 256 * KIB };

/* Whatever cannot be mapped is read like a pipe. */
static bool map_file(struct input *input, size_t size, off_t position)
{
	void *start = mmap(NULL, size, PROT_READ, MAP_PRIVATE, input->fd, 0);

	if (start == MAP_FAILED)
		return false;
	input->mapping = input->window = bytes_of(start, size);
	input->start = MIN((size_t)position, size);
	input_skip(input, input->start);
	input->offset = 0;
	input->at_end = true;
	return true;
}

struct error *input_open(struct input *input, const char *path)
{
	if (is_standard_stream(path))
		*input = (struct input){ .name = "standard input",
					 .fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) };
	else /* Without blocking, since a merge must not wait for a FIFO's writer to come. */
		*input = (struct input){
			.name = path, .fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)
		};
	if (input->fd < 0 || fstat(input->fd, &input->status))
		return error_errno("cannot open %s", input->name);
	if (S_ISREG(input->status.st_mode))
		map_file(input, input->status.st_size, lseek(input->fd, 0, SEEK_CUR));
	else if (S_ISFIFO(input->status.st_mode))
		accept_lent_pages(input->fd);
	/* Only this one, since a merge could use up all the pages that a user's pipes may have. */
	if (is_standard_stream(path))
		enlarge_pipe(input->fd);
	return NULL;
}

bool input_open_again(const struct input *input, struct input *again)
{
	*again = (struct input){ .name = input->name, .fd = -1, .status = input->status };
	if (!input->mapping.data)
		return false;
	again->fd = fcntl(input->fd, F_DUPFD_CLOEXEC, 3);
	if (!map_file(again, input->mapping.size, (off_t)input->start))
		return false;
	if (input->decompressor)
		input_decompress(again);
	return true;
}

static void release_buffers(struct input *input)
{
	pager_destroy(TAKE(input->pager));
	buffer_release(&input->buffer);
	buffer_release(&input->compressed_buffer);
	decompressor_destroy(TAKE(input->decompressor));
}

void input_close(struct input *input)
{
	release_buffers(input);
	if (input->mapping.data)
		munmap((void *)input->mapping.data, input->mapping.size);
	close_descriptor(&input->fd);
	error_destroy(input->damage);
	*input = (struct input){ .fd = -1 };
}

void input_rewind(struct input *input)
{
	release_buffers(input);
	input->window =
		bytes_of(input->mapping.data + input->start, input->mapping.size - input->start);
	input->offset = 0;
}

static bool is_readable(const struct input *input, int timeout)
{
	return poll(&(struct pollfd){ .fd = input->fd, .events = POLLIN }, 1, timeout) > 0;
}

void input_wait(const struct input *input)
{
	is_readable(input, -1);
}

static struct error *read_more(struct input *input, struct buffer *into, enum read_status *status)
{
	if (input->at_end || !is_readable(input, 0)) {
		*status = input->at_end ? READ_END : READ_IDLE;
		return NULL;
	}
	ssize_t got = read(input->fd, buffer_room(into, READ_SIZE), READ_SIZE);

	if (got < 0 && errno != EINTR && errno != EAGAIN)
		return error_errno("cannot read");
	into->size += MAX(got, 0);
	input->at_end = !got;
	return NULL;
}

static struct error *decompress_more(struct input *input, enum read_status *status)
{
	size_t before = input->buffer.size;

	TRY(decompressor_run(input->decompressor, &input->compressed, READ_SIZE, &input->buffer));
	if (input->buffer.size > before || input->compressed.size)
		return NULL;
	input->compressed_buffer.size = 0;
	TRY(read_more(input, &input->compressed_buffer, status));
	input->compressed = buffer_bytes(&input->compressed_buffer);
	if (*status == READ_END && decompressor_in_frame(input->decompressor) && !input->damage)
		input->damage = error_new("at byte %lu: the compressed data is truncated",
					  input->offset + input->buffer.size);
	return NULL;
}

struct error *input_fill(struct input *input, size_t size, enum read_status *status)
{
	struct error *error = NULL;

	*status = input_is_mapped(input) ? READ_END : READ_OK;
	if (*status == READ_END)
		return NULL;
	buffer_drop(&input->buffer, input->buffer.size - input->window.size);
	while (!error && *status == READ_OK && input->buffer.size < size)
		error = input->decompressor ? decompress_more(input, status)
					    : read_more(input, &input->buffer, status);
	input->window = buffer_bytes(&input->buffer);
	return error_context(error, "at byte %lu", input->offset);
}

void input_decompress(struct input *input)
{
	input->decompressor = decompressor_create();
	input->compressed = input->window;
	input->compressed_buffer = input->buffer;
	input->buffer = (struct buffer){};
	input->window = bytes_of(NULL, 0);
}

struct error *input_spool(struct input *input)
{
	if (input_is_mapped(input))
		return NULL;
	const char *directory = getenv("TMPDIR") ?: "/tmp";
	AUTO_FREE char *path = xasprintf("%s/pfx-XXXXXX", directory);
	AUTO_CLOSE int fd = mkostemp(path, O_CLOEXEC);
	enum read_status status = READ_OK;
	size_t size = 0;

	if (fd < 0 || unlink(path))
		return error_errno("cannot create a temporary file in %s (set TMPDIR)", directory);
	while (status != READ_END) {
		struct error *error = input_need(input, READ_SIZE, &status);

		if (error) { /* What came before the damage is kept. */
			input->damage = error_first(input->damage, error);
			status = READ_END;
		}
		if (!file_write_all(fd, input->window))
			return error_errno("cannot write a temporary file in %s (set TMPDIR)",
					   directory);
		size += input->window.size;
		input_skip(input, input->window.size);
		if (status == READ_IDLE)
			input_wait(input);
	}
	struct input spooled = { .name = input->name,
				 .fd = take_descriptor(&fd),
				 .status = input->status,
				 .damage = TAKE(input->damage) };

	input_close(input);
	*input = spooled;
	return map_file(input, size, 0) ? NULL : error_errno("cannot map a temporary file");
}

double input_progress(struct input *input)
{
	if (!input->mapping.data)
		return -1;
	size_t done = input->mapping.size -
		      (input->decompressor ? input->compressed.size : input->window.size);

	input->pager = input->pager ?: pager_create(input->mapping);
	if (input->pager)
		pager_advance(input->pager, done);
	return (double)done / (double)input->mapping.size;
}

struct error *input_check(struct input *input)
{
	struct stat now;

	if (input->mapping.data && !fstat(input->fd, &now) &&
	    (size_t)now.st_size < input->mapping.size)
		return error_new("truncated at byte %ld while it was being read", now.st_size);
	return TAKE(input->damage);
}
