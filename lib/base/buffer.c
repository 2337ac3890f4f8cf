#include "base/buffer.h"

#include <stdio.h>
#include <sys/mman.h>

void buffer_release(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){};
}

void buffer_reserve_large(struct buffer *buffer, size_t more)
{
	enum { HUGE_PAGE_SIZE = 2 * MIB };
	char *room = buffer_room(buffer, more);
	size_t unaligned = -(uintptr_t)room % HUGE_PAGE_SIZE;

	if (more > unaligned)
		madvise(room + unaligned, more - unaligned, MADV_HUGEPAGE);
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list args)
{
	char *at = buffer_room(buffer, 64);
	size_t room = buffer->capacity - buffer->size;
	va_list again;

	va_copy(again, args);
	int length = vsnprintf(at, room, format, args);

	if (length > 0 && (size_t)length >= room)
		vsnprintf(buffer_room(buffer, length), (size_t)length + 1, format, again);
	va_end(again);
	buffer->size += MAX(length, 0);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	buffer_vprintf(buffer, format, args);
	va_end(args);
}

void buffer_drop(struct buffer *buffer, size_t size)
{
	buffer->size -= size;
	if (size && buffer->size)
		memmove(buffer->data, buffer->data + size, buffer->size);
}

char *buffer_string(struct buffer *buffer)
{
	*buffer_room(buffer, 0) = '\0';
	return buffer->data;
}

char *buffer_take_string(struct buffer *buffer)
{
	char *text = buffer_string(buffer);

	*buffer = (struct buffer){};
	return text;
}
