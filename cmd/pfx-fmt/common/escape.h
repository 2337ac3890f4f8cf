/* Text from a recording, made safe for each kind of file. The result is always valid UTF-8. */
#pragma once

#include "base/buffer.h"

enum syntax { SYNTAX_CSV, SYNTAX_TSV, SYNTAX_JSON, SYNTAX_XML, SYNTAX_PLAIN };

/* Adds the text without any quotes around it. */
void add_escaped(struct buffer *out, enum syntax syntax, struct bytes text);

/* Adds it as a whole cell or JSON string: in quotes where needed, and in CSV never as a formula. */
void add_text_cell(struct buffer *out, enum syntax syntax, struct bytes text);

/* Adds a name, or "[unknown]", to a list that is joined by ";". Any in the name become ":". */
void add_frame_name(struct buffer *out, enum syntax syntax, const char *name);

/* Whether a spreadsheet would run a cell that starts with this. */
static inline bool starts_formula(char c)
{
	return c == '=' || c == '+' || c == '-' || c == '@' || c == '\t' || c == '\r';
}
