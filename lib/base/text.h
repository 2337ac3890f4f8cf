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
/* Two hexadecimal digits for each byte. */
void text_add_hex_bytes(struct buffer *out, struct bytes bytes);

/* Adds a name with its control characters (C0, DEL and C1) written as \n, \t, \r or \xNN. */
void text_add_escaped(struct buffer *out, struct bytes name);
/* The same for text whose own newlines and tabs are meant. */
void text_add_lines(struct buffer *out, struct bytes text);

/* A whole string as a number: decimal, or hexadecimal after 0x. No sign, space or overflow. */
bool text_parse_u64(const char *text, uint64_t *value);
/* A whole string as seconds, with up to nine decimals, without the rounding of a double. */
bool text_parse_seconds(const char *text, uint64_t *nanoseconds);
