#include "escape.h"

#include <unistr.h>

#include "base/text.h"

/* How a syntax spells an ASCII character that is special to it. */
static const char *const spellings[][128] = {
	[SYNTAX_CSV] = { ['"'] = "\"\"", ['\t'] = "\t", ['\n'] = "\n", ['\r'] = "\r" },
	[SYNTAX_TSV] = { ['\\'] = "\\\\" },
	[SYNTAX_JSON] = { ['"'] = "\\\"", ['\\'] = "\\\\", ['\t'] = "\\t", ['\n'] = "\\n" },
	[SYNTAX_XML] = { ['&'] = "&amp;", ['<'] = "&lt;", ['>'] = "&gt;", ['"'] = "&quot;" },
	[SYNTAX_PLAIN] = {},
};

static void add_special(struct buffer *out, enum syntax syntax, ucs4_t character)
{
	enum { REPLACEMENT = 0xfffd, LONGEST = 4 };
	bool is_control = character < ' ' || (character >= 0x7f && character < 0xa0);
	uint8_t encoded[LONGEST];

	if (syntax == SYNTAX_XML && (character == 0xfffe || character == 0xffff))
		character = REPLACEMENT;
	struct bytes bytes = bytes_of(encoded, u8_uctomb(encoded, character, LONGEST));

	if (character < 128 && spellings[syntax][character])
		buffer_add_string(out, spellings[syntax][character]);
	else if (is_control && syntax == SYNTAX_JSON)
		buffer_printf(out, "\\u%04x", character);
	else
		text_add_escaped(out, bytes);
}

void add_escaped(struct buffer *out, enum syntax syntax, struct bytes text)
{
	for (size_t at = 0; at < text.size;) {
		size_t plain = at;
		ucs4_t character;

		while (at < text.size && text.data[at] >= ' ' && text.data[at] < 0x7f &&
		       !spellings[syntax][text.data[at]])
			at++;
		buffer_add(out, text.data + plain, at - plain);
		if (at < text.size) {
			at += u8_mbtouc(&character, text.data + at, text.size - at);
			add_special(out, syntax, character);
		}
	}
}

void add_frame_name(struct buffer *out, enum syntax syntax, const char *name)
{
	size_t start = out->size;

	add_escaped(out, syntax, bytes_of_string(name && *name ? name : "[unknown]"));
	for (size_t i = start; i < out->size; i++)
		if (out->data[i] == ';')
			out->data[i] = ':';
}

static bool needs_csv_quotes(struct bytes text)
{
	for (size_t i = 0; i < text.size; i++)
		if (text.data[i] <= ',' &&
		    (text.data[i] == ',' || spellings[SYNTAX_CSV][text.data[i]]))
			return true;
	return false;
}

void add_text_cell(struct buffer *out, enum syntax syntax, struct bytes text)
{
	bool is_quoted = syntax == SYNTAX_JSON || (syntax == SYNTAX_CSV && needs_csv_quotes(text));

	if (is_quoted)
		buffer_add_char(out, '"');
	if (syntax == SYNTAX_CSV && text.size && starts_formula((char)text.data[0]))
		buffer_add_char(out, '\'');
	add_escaped(out, syntax, text);
	if (is_quoted)
		buffer_add_char(out, '"');
}
