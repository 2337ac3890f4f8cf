/*
 * Numbers and untrusted names as text. The number writers do what printf does, at a tenth of the
 * cost, for the paths that run once per sample.
 */
#pragma once

#include "base/buffer.h"

/* "%*lu", "%*ld" and "%*lx": right-aligned in `width` columns, which may be 0. */
void text_add_unsigned(struct buffer *out, uint64_t value, unsigned width);
void text_add_signed(struct buffer *out, int64_t value, unsigned width);
void text_add_hex(struct buffer *out, uint64_t value, unsigned width);
/* "%0*lu" and "%0*lx" */
void text_add_zero_padded(struct buffer *out, uint64_t value, unsigned width);
void text_add_zero_padded_hex(struct buffer *out, uint64_t value, unsigned width);

/*
 * The same for a caller that makes room once for many numbers: `width` plus TEXT_NUMBER_ROOM bytes
 * for each. They return the end of the number. `pad` is a space for a negative one.
 */
enum { TEXT_NUMBER_ROOM = 24 };
char *text_put_decimal(char *at, uint64_t magnitude, bool is_negative, unsigned width, char pad);
char *text_put_hex(char *at, uint64_t value, unsigned width, char pad);

/* The three digits of each number below 1000, and a NUL. */
extern const char text_digit_triples[1000][4];

/* "%06u", for a value that has no more digits than that. It overwrites a seventh byte. */
static inline void text_put_six_digits(char *at, uint32_t value)
{
	memcpy(at, text_digit_triples[value / 1000], 4);
	memcpy(at + 3, text_digit_triples[value % 1000], 4);
}

static inline void text_add_six_digits(struct buffer *out, uint32_t value)
{
	/* A buffer always has room for one more byte. */
	text_put_six_digits(buffer_extend(out, 6), value);
}

/* Two hexadecimal digits for each byte. */
void text_add_hex_bytes(struct buffer *out, struct bytes bytes);

/*
 * Adds a name as valid UTF-8 on one line. Control characters (C0, DEL and C1) and bytes that are
 * not UTF-8 are written as \n, \t, \r or \xNN.
 */
void text_add_escaped(struct buffer *out, struct bytes name);
/* The same, in place, for what has been added to the buffer from `start` on. */
void text_escape_from(struct buffer *out, size_t start);
/* The same for text whose own newlines and tabs are meant. */
void text_add_lines(struct buffer *out, struct bytes text);

/* Any bytes between double quotes, with the escapes of C. Printable UTF-8 stays as it is. */
void text_add_quoted(struct buffer *out, struct bytes text);

/* A whole string as a number: decimal, or hexadecimal after 0x. No sign, space or overflow. */
bool text_parse_u64(const char *text, uint64_t *value);
/* A whole string as seconds, with up to nine decimals, without the rounding of a double. */
bool text_parse_seconds(const char *text, uint64_t *nanoseconds);
