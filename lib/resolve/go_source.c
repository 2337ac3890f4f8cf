#include "resolve/go_source.h"

enum { DEPTH_MAX = 256 }; /* A damaged table can make a call its own caller. */

void go_source_find(const struct go_table *table, struct source_query query, source_frames *out)
{
	struct go_frame frame = { .call = query.address };

	out->count = 0;
	while (out->count < DEPTH_MAX && go_table_find(table, frame.call, &frame)) {
		bool is_last = !frame.call || !query.inlines;
		bool has_line = query.lines && *frame.path;

		vec_push(out, (struct source_frame){ .name = is_last ? NULL : frame.name,
						     .path = has_line ? frame.path : NULL,
						     .line = has_line ? frame.line : 0,
						     .function_line =
							     has_line ? frame.function_line : 0 });
		if (is_last)
			return;
	}
	out->count = 0;
	vec_add(out);
}
