#include "base/text.h"

#include <ctype.h>
#include <errno.h>

static const char hex_digits[] = "0123456789abcdef";

#define TEN_PAIRS(d) d "0" d "1" d "2" d "3" d "4" d "5" d "6" d "7" d "8" d "9"
static const char digit_pairs[] = TEN_PAIRS("0") TEN_PAIRS("1") TEN_PAIRS("2") TEN_PAIRS("3")
	TEN_PAIRS("4") TEN_PAIRS("5") TEN_PAIRS("6") TEN_PAIRS("7") TEN_PAIRS("8") TEN_PAIRS("9");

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

/* Adds a field of `length` characters or `width` columns, filled with `pad`. Returns its end. */
static inline char *add_field(struct buffer *out, unsigned length, unsigned width, char pad)
{
	/* A fixed-size fill is a single store. */
	enum { USUAL_WIDTH = 16 };
	char *at = buffer_room(out, length + width + USUAL_WIDTH);

	if (LIKELY(width <= USUAL_WIDTH))
		memset(at, pad, USUAL_WIDTH);
	else
		memset(at, pad, width);
	out->size += MAX(length, width);
	return at + MAX(length, width);
}

static inline void put_decimal(char *end, uint64_t value)
{
	for (; value >= 100; value /= 100)
		memcpy(end -= 2, digit_pairs + value % 100 * 2, 2);
	if (value >= 10)
		memcpy(end - 2, digit_pairs + value * 2, 2);
	else
		end[-1] = (char)('0' + value);
}

void text_add_unsigned(struct buffer *out, uint64_t value, unsigned width)
{
	put_decimal(add_field(out, decimal_length(value), width, ' '), value);
}

void text_add_zero_padded(struct buffer *out, uint64_t value, unsigned width)
{
	put_decimal(add_field(out, decimal_length(value), width, '0'), value);
}

void text_add_signed(struct buffer *out, int64_t value, unsigned width)
{
	uint64_t magnitude = value < 0 ? -(uint64_t)value : (uint64_t)value;
	unsigned length = decimal_length(magnitude) + (value < 0);
	char *end = add_field(out, length, width, ' ');

	*(end - length) = '-'; /* the first digit replaces it where it does not belong */
	put_decimal(end, magnitude);
}

static inline void add_hex(struct buffer *out, uint64_t value, unsigned width, char pad)
{
	char *end = add_field(out, (bit_length(value) + 3) / 4, width, pad);

	do
		*--end = hex_digits[value & 15];
	while (value >>= 4);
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

/* The length of the control character at `i`: C1 controls take two bytes in UTF-8. */
static size_t control_length(struct bytes text, size_t i)
{
	if (text.data[i] == 0xc2)
		return i + 1 < text.size && (text.data[i + 1] & 0xe0) == 0x80 ? 2 : 0;
	return text.data[i] < ' ' || text.data[i] == 0x7f;
}

/* Passes over printable ASCII, eight bytes at a time. */
static size_t printable_start(struct bytes text)
{
	const uint64_t ones = 0x0101010101010101;
	size_t i = 0;

	for (; i + 8 <= text.size; i += 8) {
		uint64_t word = load_u64(text.data + i);

		if ((word | (word - ' ' * ones) | (word + ones)) & 0x80 * ones)
			break;
	}
	return i;
}

static void escape_controls(struct buffer *out, struct bytes text, bool keep_layout)
{
	size_t plain = 0;

	if (!text.size)
		return;
	for (size_t i = printable_start(text); i < text.size; i++) {
		size_t length = control_length(text, i);
		uint8_t c = text.data[i];

		if (LIKELY(!length) || (keep_layout && (c == '\n' || c == '\t')))
			continue;
		buffer_add(out, text.data + plain, i - plain);
		if (c == '\n' || c == '\t' || c == '\r')
			buffer_add_string(out, c == '\n' ? "\\n" : c == '\t' ? "\\t" : "\\r");
		else
			buffer_printf(out, "\\x%02x", c);
		if (length == 2)
			buffer_printf(out, "\\x%02x", text.data[++i]);
		plain = i + 1;
	}
	buffer_add(out, text.data + plain, text.size - plain);
}

void text_add_escaped(struct buffer *out, struct bytes name)
{
	escape_controls(out, name, false);
}

void text_add_lines(struct buffer *out, struct bytes text)
{
	escape_controls(out, text, true);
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
