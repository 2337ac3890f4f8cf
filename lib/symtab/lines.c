#include "symtab/lines.h"

#include "os/text_file.h"

static bool is_space(uint8_t c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

void skip_space(struct cursor *line)
{
	while (cursor_left(line) && is_space(*line->at))
		line->at++;
}

bool next_line(struct cursor *text, struct cursor *line)
{
	const uint8_t *newline = memchr(text->at, '\n', cursor_left(text));

	if (!newline)
		return false;
	*line = (struct cursor){ text->at, newline };
	text->at = newline + 1;
	if (cursor_left(line) >= 3 && !memcmp(line->at, BYTE_ORDER_MARK, 3))
		line->at += 3;
	skip_space(line);
	while (cursor_left(line) && is_space(line->end[-1]))
		line->end--;
	return true;
}

bool take_hex(struct cursor *line, uint64_t *value)
{
	/* A digit's value plus one. kallsyms has two million digits, so this avoids branches. */
	static const uint8_t digits[256] = {
		['0'] = 1, 2,  3,  4,  5,  6,	       7,  8,  9,  10, ['A'] = 11,
		12,	   13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
	};
	const uint8_t *at = line->at;
	uint64_t number = 0;

	if (cursor_left(line) > 2 && at[0] == '0' && (at[1] | 0x20) == 'x')
		at += 2;
	const uint8_t *first = at;

	for (; at < line->end && digits[*at]; at++)
		number = number << 4 | (digits[*at] - 1);
	if (at == first || at - first > 16 || at == line->end || !is_space(*at))
		return false;
	*value = number;
	line->at = at;
	skip_space(line);
	return true;
}
