#include "symtab/code_details.h"

#include "base/cursor.h"

static void add_lines(struct buffer *out, const code_lines *lines)
{
	const struct code_line *last = NULL;

	vec_each(line, lines) {
		bool is_same_file = last && !strcmp(last->path, line->path);

		if (is_same_file && last->number == line->number)
			continue;
		buffer_add_u32(out, line->offset);
		buffer_add_u32(out, line->number);
		buffer_add_string(out, is_same_file ? "" : line->path);
		buffer_add_char(out, '\0');
		last = line;
	}
}

void code_details_pack(struct buffer *out, struct bytes eh_frame, const code_lines *lines)
{
	out->size = 0;
	if (eh_frame.size + sizeof(uint32_t) > CODE_DETAILS_MAX)
		eh_frame.size = 0;
	if (!eh_frame.size && !lines->count)
		return;
	buffer_add_u32(out, eh_frame.size);
	buffer_add_bytes(out, eh_frame);
	size_t without_lines = out->size;

	add_lines(out, lines);
	if (out->size > CODE_DETAILS_MAX)
		out->size = without_lines;
}

struct bytes code_details_eh_frame(struct bytes details)
{
	struct cursor in = cursor_of(details, false);

	return cursor_bytes(&in, cursor_u32(&in));
}

struct code_line code_details_line(struct bytes details, uint64_t offset)
{
	struct cursor in = cursor_of(details, false);
	struct code_line found = {};

	cursor_skip(&in, cursor_u32(&in));
	for (;;) {
		struct code_line next = { .offset = cursor_u32(&in) };

		next.number = cursor_u32(&in);
		next.path = cursor_string(&in);
		if (in.overrun || next.offset > offset)
			return found.number ? found : (struct code_line){};
		next.path = *next.path ? next.path : found.path;
		found = next;
	}
}
