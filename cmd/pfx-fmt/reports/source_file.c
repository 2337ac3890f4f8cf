#include "source_file.h"

#include <errno.h>
#include <sys/stat.h>
#include <uniwidth.h>

#include "../common/escape.h"
#include "os/file.h"
#include "os/text_file.h"

enum { SOURCE_SIZE_MAX = 64 * MIB, TAB_WIDTH = 8 };

/* As for a compiler, a line ends in LF, CR LF or CR, and a byte order mark is not text. */
static void split_lines(struct source_file *file)
{
	const char *at = buffer_string(&file->text), *end = at + file->text.size;

	if (starts_with(at, BYTE_ORDER_MARK))
		at += strlen(BYTE_ORDER_MARK);
	while (at < end) {
		const char *start = at;

		while (at < end && *at != '\n' && *at != '\r')
			at++;
		vec_push(&file->lines, bytes_of(start, at - start));
		at += starts_with(at, "\r\n") ? 2 : 1;
	}
}

struct error *source_file_read(struct source_file *file, const char *path)
{
	struct stat status;

	if (stat(path, &status))
		return errno == ENOENT ? error_new("the source file is missing")
				       : error_errno("cannot read the source file");
	if (!S_ISREG(status.st_mode))
		return error_new("the source is not a regular file");
	if (status.st_size > SOURCE_SIZE_MAX)
		return error_new("the source file is over the limit of %d bytes", SOURCE_SIZE_MAX);
	AUTO_CLOSE int fd = file_open_regular(path);

	/* A file of /proc has the size 0, and reading it may block or never end. */
	if (fd < 0 || (status.st_size && !file_read_rest(fd, &file->text)))
		return error_errno("cannot read the source file");
	file->modified = timespec_ns(status.st_mtim);
	split_lines(file);
	return NULL;
}

void source_file_release(struct source_file *file)
{
	buffer_release(&file->text);
	vec_release(&file->lines);
}

void source_file_add_line(const struct source_file *file, size_t number, struct buffer *out)
{
	struct bytes rest = file->lines.items[number - 1];

	for (const uint8_t *tab; (tab = memchr(rest.data, '\t', rest.size));) {
		struct bytes before = bytes_of(rest.data, tab - rest.data);

		add_escaped(out, SYNTAX_PLAIN, before);
		buffer_fill(out, ' ',
			    TAB_WIDTH - u8_width(before.data, before.size, "UTF-8") % TAB_WIDTH);
		rest = bytes_of(tab + 1, rest.size - before.size - 1);
	}
	add_escaped(out, SYNTAX_PLAIN, rest);
}
