/*
 * A growing run of bytes, for text and for binary records. A zeroed one is empty. Setting `size`
 * lower truncates it, and keeps the storage for reuse.
 */
#pragma once

#include <stdarg.h>

#include "base/vec.h"

struct buffer {
	char *data;
	size_t size, capacity;
};

void buffer_release(struct buffer *buffer);

/* Makes room for `more` bytes, and returns where they go. The caller then adds to `size`. */
static inline char *buffer_room(struct buffer *buffer, size_t more)
{
	if (UNLIKELY(more >= buffer->capacity - buffer->size))
		buffer->data =
			vec_grow(buffer->data, &buffer->capacity, buffer->size + more + 1, 1);
	return buffer->data + buffer->size;
}

/* Makes room for megabytes that will be filled once, at the cost of few page faults. */
void buffer_reserve_large(struct buffer *buffer, size_t more);

/* Adds `size` bytes for the caller to fill. */
static ALWAYS_INLINE void *buffer_extend(struct buffer *buffer, size_t size)
{
	char *at = buffer_room(buffer, size);

	buffer->size += size;
	return at;
}

static ALWAYS_INLINE void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	/* The analyzer loses sight of the rule that only empty bytes have no data. */
	if (size) /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker) */
		memcpy(buffer_extend(buffer, size), data, size);
}

static inline void buffer_add_bytes(struct buffer *buffer, struct bytes bytes)
{
	buffer_add(buffer, bytes.data, bytes.size);
}

static inline void buffer_add_string(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

static inline void buffer_add_char(struct buffer *buffer, char c)
{
	*(char *)buffer_extend(buffer, 1) = c;
}

static inline void buffer_fill(struct buffer *buffer, char c, size_t count)
{
	memset(buffer_extend(buffer, count), c, count);
}

/* Binary integers, little-endian. */
static inline void buffer_add_u16(struct buffer *buffer, uint16_t value)
{
	buffer_add(buffer, &value, sizeof(value));
}

static inline void buffer_add_u32(struct buffer *buffer, uint32_t value)
{
	buffer_add(buffer, &value, sizeof(value));
}

static inline void buffer_add_u64(struct buffer *buffer, uint64_t value)
{
	buffer_add(buffer, &value, sizeof(value));
}

void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF(2);
void buffer_vprintf(struct buffer *buffer, const char *format, va_list args) PRINTF_LIST(2);

/* Replaces the contents. */
static inline void buffer_set(struct buffer *buffer, struct bytes bytes)
{
	buffer->size = 0;
	buffer_add_bytes(buffer, bytes);
}

/* Removes the first `size` bytes. */
void buffer_drop(struct buffer *buffer, size_t size);

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
	return bytes_of(buffer->data, buffer->size);
}

/* The contents with a NUL after them, until the buffer next changes. */
char *buffer_string(struct buffer *buffer);
/* The same for the caller to free. Leaves the buffer empty. */
char *buffer_take_string(struct buffer *buffer);
