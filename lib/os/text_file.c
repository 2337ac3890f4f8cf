#include "os/text_file.h"

#include <iconv.h>

#include "os/file.h"

static bool has_mark(struct bytes text, const char *mark, size_t size)
{
	return text.size >= size && !memcmp(text.data, mark, size);
}

/* Under these names, iconv takes the byte order from the mark, and removes the mark. */
static const char *wide_encoding(struct bytes text)
{
	if (has_mark(text, "\xff\xfe\0\0", 4) || has_mark(text, "\0\0\xfe\xff", 4))
		return "UTF-32";
	return has_mark(text, "\xff\xfe", 2) || has_mark(text, "\xfe\xff", 2) ? "UTF-16" : NULL;
}

bool text_is_wide(struct bytes start)
{
	return wide_encoding(start);
}

static bool convert(struct buffer *text, const char *encoding)
{
	iconv_t converter = iconv_open("UTF-8", encoding);
	AUTO(buffer_release) struct buffer converted = {};
	size_t left = text->size, room = 2 * text->size;
	char *from = text->data, *to = buffer_room(&converted, room);

	if ((intptr_t)converter == -1)
		return false;
	iconv(converter, &from, &left, &to, &room);
	iconv_close(converter);
	buffer_set(text, bytes_of(converted.data, to - converted.data));
	return !left;
}

bool text_to_utf8(struct buffer *text)
{
	const char *encoding = wide_encoding(buffer_bytes(text));

	if (has_mark(buffer_bytes(text), BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		buffer_drop(text, strlen(BYTE_ORDER_MARK));
	return !encoding || convert(text, encoding);
}

struct error *text_file_read(const char *path, struct buffer *text)
{
	if (!file_read(path, text))
		return error_errno("cannot read %s", path);
	if (!text_to_utf8(text) || memchr(buffer_string(text), 0, text->size))
		return error_new("cannot read %s as text: save it as UTF-8", path);
	return NULL;
}
