#include "base/text.h"

#include <ctype.h>
#include <errno.h>

static const char hex_digits[] = "0123456789abcdef";

#define TEN(p) p "0", p "1", p "2", p "3", p "4", p "5", p "6", p "7", p "8", p "9"
#define HUNDRED(p)                                                                                 \
	TEN(p "0"), TEN(p "1"), TEN(p "2"), TEN(p "3"), TEN(p "4"), TEN(p "5"), TEN(p "6"),        \
		TEN(p "7"), TEN(p "8"), TEN(p "9")
const char text_digit_triples[1000][4] = {
	HUNDRED("0"), HUNDRED("1"), HUNDRED("2"), HUNDRED("3"), HUNDRED("4"),
	HUNDRED("5"), HUNDRED("6"), HUNDRED("7"), HUNDRED("8"), HUNDRED("9"),
};

static unsigned bit_length(uint64_t value)
{
	return 64 - __builtin_clzll(value | 1);
}

static unsigned decimal_length(uint64_t value)
{
	static const uint64_t powers[] = {
		0,    1e1,  1e2,  1e3,	1e4,  1e5,  1e6,  1e7,	1e8,  1e9,
		1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
	};
	unsigned guess = bit_length(value) * 1233 >> 12; /* 1233 / 4096 is log10(2) */

	return guess + (value >= powers[guess]);
}

/* Starts a field of `length` characters or `width` columns, filled with `pad`. Returns its end. */
static inline char *put_field(char *at, unsigned length, unsigned width, char pad)
{
	/* A fixed-size fill is a single store. */
	enum { USUAL_WIDTH = 16 };

	if (!width)
		return at + length;
	if (LIKELY(width <= USUAL_WIDTH))
		memset(at, pad, USUAL_WIDTH);
	else
		memset(at, pad, width);
	return at + MAX(length, width);
}

static inline void put_decimal(char *end, uint64_t value)
{
	for (; value >= 100; value /= 100)
		memcpy(end -= 2, text_digit_triples[value % 100] + 1, 2);
	if (value >= 10)
		memcpy(end - 2, text_digit_triples[value] + 1, 2);
	else
		end[-1] = (char)('0' + value);
}

ALWAYS_INLINE char *text_put_decimal(char *at, uint64_t magnitude, bool is_negative, unsigned width,
				     char pad)
{
	unsigned length = decimal_length(magnitude) + is_negative;
	char *end = put_field(at, length, width, pad);

	*(end - length) = '-'; /* the first digit replaces it where it does not belong */
	put_decimal(end, magnitude);
	return end;
}

static inline void add_decimal(struct buffer *out, uint64_t magnitude, bool is_negative,
			       unsigned width, char pad)
{
	char *at = buffer_room(out, width + TEXT_NUMBER_ROOM);

	out->size += text_put_decimal(at, magnitude, is_negative, width, pad) - at;
}

void text_add_unsigned(struct buffer *out, uint64_t value, unsigned width)
{
	add_decimal(out, value, false, width, ' ');
}

void text_add_zero_padded(struct buffer *out, uint64_t value, unsigned width)
{
	add_decimal(out, value, false, width, '0');
}

void text_add_signed(struct buffer *out, int64_t value, unsigned width)
{
	add_decimal(out, value < 0 ? -(uint64_t)value : (uint64_t)value, value < 0, width, ' ');
}

/* Writes all sixteen digits at once, with the CPU's vector instructions. */
static inline void put_sixteen_hex_digits(char *at, uint64_t value)
{
	typedef uint8_t eight_bytes __attribute__((vector_size(8)));
	typedef uint16_t eight_pairs __attribute__((vector_size(16)));
	typedef int8_t sixteen_digits __attribute__((vector_size(16)));
	eight_pairs pairs =
		__builtin_convertvector((eight_bytes)__builtin_bswap64(value), eight_pairs);
	sixteen_digits digits = (sixteen_digits)(pairs >> 4 | (pairs & 15) << 8);

	digits += '0' + ((digits > 9) & ('a' - '0' - 10));
	memcpy(at, &digits, sizeof(digits));
}

ALWAYS_INLINE char *text_put_hex(char *at, uint64_t value, unsigned width, char pad)
{
	unsigned length = (bit_length(value) + 3) / 4;
	char *end = put_field(at, length, width, pad);

	put_sixteen_hex_digits(end - length, value << (64 - 4 * length));
	return end;
}

static inline void add_hex(struct buffer *out, uint64_t value, unsigned width, char pad)
{
	char *at = buffer_room(out, width + TEXT_NUMBER_ROOM);

	out->size += text_put_hex(at, value, width, pad) - at;
}

void text_add_hex(struct buffer *out, uint64_t value, unsigned width)
{
	add_hex(out, value, width, ' ');
}

void text_add_zero_padded_hex(struct buffer *out, uint64_t value, unsigned width)
{
	add_hex(out, value, width, '0');
}

void text_add_hex_bytes(struct buffer *out, struct bytes bytes)
{
	char *at = buffer_extend(out, bytes.size * 2);

	for (size_t i = 0; i < bytes.size; i++) {
		*at++ = hex_digits[bytes.data[i] >> 4];
		*at++ = hex_digits[bytes.data[i] & 15];
	}
}

/*
 * The length of the printable character that starts at `i`. It is 0 for a control character (C0,
 * DEL or C1), and for bytes that are not well-formed UTF-8 by table 3-7 of the Unicode standard.
 */
static size_t printable_length(struct bytes text, size_t i)
{
	uint8_t first = text.data[i];

	if (first < 0x80)
		return first >= ' ' && first != 0x7f;
	size_t length = first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
	uint8_t lowest = first == 0xc2 || first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
	uint8_t highest = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;

	if (first < 0xc2 || first > 0xf4 || length > text.size - i || text.data[i + 1] < lowest ||
	    text.data[i + 1] > highest)
		return 0;
	for (size_t more = 2; more < length; more++)
		if ((text.data[i + more] & 0xc0) != 0x80)
			return 0;
	return length;
}

static bool is_printable_ascii(uint64_t eight_bytes)
{
	const uint64_t ones = 0x0101010101010101;

	return !((eight_bytes | (eight_bytes - ' ' * ones) | (eight_bytes + ones)) & 0x80 * ones);
}

/* The index of the first byte from `i` on that needs an escape, or the size of the text. */
static size_t printable_end(struct bytes text, size_t i)
{
	while (i + 8 <= text.size && is_printable_ascii(load_u64(text.data + i)))
		i += 8;
	if (text.size >= 8 && i + 8 > text.size &&
	    is_printable_ascii(load_u64(text.data + text.size - 8)))
		return text.size;
	for (size_t length; i < text.size && (length = printable_length(text, i));)
		i += length;
	return i;
}

static void escape_controls(struct buffer *out, struct bytes text, bool keep_layout)
{
	for (size_t i = 0; i < text.size; i++) {
		size_t plain = i;

		i = printable_end(text, i);
		buffer_add(out, text.data + plain, i - plain);
		if (i == text.size)
			break;
		uint8_t c = text.data[i];

		if (keep_layout && (c == '\n' || c == '\t'))
			buffer_add_char(out, (char)c);
		else if (c == '\n' || c == '\t' || c == '\r')
			buffer_add_string(out, c == '\n' ? "\\n" : c == '\t' ? "\\t" : "\\r");
		else
			buffer_printf(out, "\\x%02x", c);
	}
}

void text_escape_from(struct buffer *out, size_t start)
{
	size_t plain = printable_end(buffer_bytes(out), start);

	if (LIKELY(plain == out->size))
		return;
	size_t size = out->size - plain;
	AUTO_FREE char *rest = bytes_dup(bytes_of(out->data + plain, size));

	out->size = plain;
	text_add_escaped(out, bytes_of(rest, size));
}

void text_add_escaped(struct buffer *out, struct bytes name)
{
	escape_controls(out, name, false);
}

void text_add_lines(struct buffer *out, struct bytes text)
{
	escape_controls(out, text, true);
}

void text_add_quoted(struct buffer *out, struct bytes text)
{
	size_t start = 0;

	buffer_add_char(out, '"');
	for (size_t i = 0; i < text.size; i++) {
		if (text.data[i] != '"' && text.data[i] != '\\')
			continue;
		text_add_escaped(out, bytes_of(text.data + start, i - start));
		buffer_add_char(out, '\\');
		start = i;
	}
	if (text.size)
		text_add_escaped(out, bytes_of(text.data + start, text.size - start));
	buffer_add_char(out, '"');
}

bool text_parse_u64(const char *text, uint64_t *value)
{
	char *end;

	if (!isdigit((unsigned char)*text))
		return false;
	errno = 0;
	*value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	return !*end && !errno;
}

bool text_parse_seconds(const char *text, uint64_t *nanoseconds)
{
	size_t whole = strspn(text, "0123456789");
	const char *decimals = text + whole + (text[whole] == '.');
	size_t count = strspn(decimals, "0123456789");
	uint64_t fraction = 0;

	if (whole + count == 0 || count > 9 || decimals[count])
		return false;
	for (size_t i = 0; i < 9; i++)
		fraction = fraction * 10 + (i < count ? decimals[i] - '0' : 0);
	return !__builtin_mul_overflow(strtoull(text, NULL, 10), NS_PER_SECOND, nanoseconds) &&
	       !__builtin_add_overflow(*nanoseconds, fraction, nanoseconds);
}
