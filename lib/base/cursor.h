/*
 * The one way to read bytes that come from outside. A read past the end yields zeros and sets
 * `overrun`, which stays set, so a parser reads all its fields and checks once.
 */
#pragma once

#include "base/util.h"

struct cursor {
	const uint8_t *at, *end;
	bool swap; /* the integers are big-endian */
	bool overrun;
};

static inline struct cursor cursor_of(struct bytes bytes, bool swap)
{
	const uint8_t *start = bytes.data ? bytes.data : (const uint8_t *)"";

	return (struct cursor){ start, start + bytes.size, swap, false };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return cursor->end - cursor->at;
}

/* The next `size` bytes, or none. */
static ALWAYS_INLINE struct bytes cursor_bytes(struct cursor *cursor, uint64_t size)
{
	const uint8_t *at = cursor->at;

	if (UNLIKELY(size > cursor_left(cursor))) {
		cursor->overrun = true;
		cursor->at = cursor->end;
		return bytes_of(cursor->end, 0);
	}
	cursor->at += size;
	return bytes_of(at, size);
}

/* The same for `count` items, whatever the product. */
static ALWAYS_INLINE struct bytes cursor_array(struct cursor *cursor, uint64_t count,
					       size_t item_size)
{
	uint64_t size;

	return cursor_bytes(cursor, __builtin_mul_overflow(count, item_size, &size) ? ~0ULL : size);
}

static inline struct bytes cursor_rest(struct cursor *cursor)
{
	return cursor_bytes(cursor, cursor_left(cursor));
}

static ALWAYS_INLINE void cursor_skip(struct cursor *cursor, uint64_t size)
{
	cursor_bytes(cursor, size);
}

/* An unsigned integer of 1 to 8 bytes. */
static ALWAYS_INLINE uint64_t cursor_uint(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;

	if (UNLIKELY(size > cursor_left(cursor))) {
		cursor_skip(cursor, size);
		return 0;
	}
	memcpy(&value, cursor->at, size);
	cursor->at += size;
	return UNLIKELY(cursor->swap) ? __builtin_bswap64(value) >> (64 - 8 * size) : value;
}

static ALWAYS_INLINE uint8_t cursor_u8(struct cursor *cursor)
{
	return cursor_uint(cursor, 1);
}

static ALWAYS_INLINE uint16_t cursor_u16(struct cursor *cursor)
{
	return cursor_uint(cursor, 2);
}

static ALWAYS_INLINE uint32_t cursor_u32(struct cursor *cursor)
{
	return cursor_uint(cursor, 4);
}

static ALWAYS_INLINE uint64_t cursor_u64(struct cursor *cursor)
{
	return cursor_uint(cursor, 8);
}

/* DWARF's numbers of variable length. */
static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;
	unsigned shift = 0;
	uint8_t byte;

	do {
		byte = cursor_u8(cursor);
		value |= shift < 64 ? (uint64_t)(byte & 0x7f) << shift : 0;
		shift += 7;
	} while (byte & 0x80);
	return is_signed && (byte & 0x40) && shift < 64 ? value | UINT64_MAX << shift : value;
}

/* A string that ends in a NUL, in place. Without one, "" and an overrun. */
static inline const char *cursor_string(struct cursor *cursor)
{
	const char *text = (const char *)cursor->at;

	return cursor_bytes(cursor, strnlen(text, cursor_left(cursor)) + 1).size ? text : "";
}

/* A field of `size` bytes that holds text, without its padding of NULs. */
static inline struct bytes cursor_padded(struct cursor *cursor, uint64_t size)
{
	struct bytes field = cursor_bytes(cursor, size);

	return bytes_of(field.data, strnlen((const char *)field.data, field.size));
}
