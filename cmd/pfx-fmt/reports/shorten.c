#include "shorten.h"

#include <ctype.h>
#include <unistr.h>
#include <uniwidth.h>

size_t text_width(struct bytes text)
{
	size_t ascii = 0; /* nearly all names are, and the library is slow */

	while (ascii < text.size && text.data[ascii] < 0x80)
		ascii++;
	return ascii +
	       (ascii < text.size ? u8_width(text.data + ascii, text.size - ascii, "UTF-8") : 0);
}

size_t fitting_size(struct bytes text, size_t width, bool is_from_end)
{
	const uint8_t *end = text.data + text.size, *at = is_from_end ? end : text.data;

	for (ucs4_t character; at != (is_from_end ? text.data : end);) {
		const uint8_t *next = is_from_end ? u8_prev(&character, at, text.data)
						  : at + u8_mbtouc(&character, at, end - at);
		size_t needed = MAX(uc_width(character, "UTF-8"), 0);

		if (!next || needed > width)
			break;
		width -= needed;
		at = next;
	}
	return is_from_end ? end - at : at - text.data;
}

/* Long names mostly differ at their ends. */
static void add_without_middle(struct buffer *out, struct bytes text, size_t width)
{
	size_t kept = width - MIN(width, strlen("..")), head = kept / 3;
	size_t tail_size = fitting_size(text, kept - head, true);

	buffer_add(out, text.data, fitting_size(text, head, false));
	buffer_add_string(out, "..");
	buffer_add(out, text.data + text.size - tail_size, tail_size);
}

/* Writes "map<..>::find" for "map<int, int>::find". Returns false if the brackets do not match. */
static bool add_without_arguments(struct buffer *out, struct bytes name)
{
	size_t depth = 0;

	for (size_t i = 0; i < name.size; i++) {
		char c = (char)name.data[i];

		/* Rust's "<Type as Trait>::method" has no name before its bracket, and stays. */
		if (c == '<' &&
		    (depth || (i && (isalnum(name.data[i - 1]) || name.data[i - 1] == '_')))) {
			buffer_add_string(out, depth++ ? "" : "<..>");
		} else if (c == '>' && depth) {
			depth--;
		} else if (!depth) {
			buffer_add_char(out, c);
		}
	}
	return !depth;
}

void add_shortened(struct buffer *out, struct bytes name, size_t width)
{
	AUTO(buffer_release) struct buffer bare = {};

	if (add_without_arguments(&bare, name))
		name = buffer_bytes(&bare);
	if (text_width(name) > width)
		add_without_middle(out, name, width);
	else
		buffer_add_bytes(out, name);
}
