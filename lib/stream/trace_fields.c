#include "stream/trace_fields.h"

#include <traceevent/event-parse.h>

/* The numbers are those of pfx-stream(5), as are those of enum trace_kind. */
enum field_flags {
	IS_SIGNED = 1,
	IS_DYNAMIC = 2,
	IS_RELATIVE = 4,
	IS_COMMON = 8,
	MAY_BE_TEXT = 16,
};

static uint8_t flags_of(const struct trace_field *field)
{
	return (field->is_signed ? IS_SIGNED : 0) | (field->is_dynamic ? IS_DYNAMIC : 0) |
	       (field->is_relative ? IS_RELATIVE : 0) | (field->is_common ? IS_COMMON : 0) |
	       (field->parsed->flags & TEP_FIELD_IS_STRING ? MAY_BE_TEXT : 0);
}

void stream_add_trace_fields(const struct catalog *catalog, uint32_t event, struct buffer *out)
{
	struct tracepoint *tracepoint =
		catalog_parse_tracepoint(catalog, catalog_event(catalog, event));

	buffer_add_u32(out, tracepoint ? tracepoint->fields.count : 0);
	if (!tracepoint)
		return;
	vec_each(field, &tracepoint->fields) {
		const uint8_t bytes[] = { field->kind, field->item_size, flags_of(field) };

		buffer_add(out, field->name, strlen(field->name) + 1);
		buffer_add_u32(out, field->offset);
		buffer_add_u32(out, field->size);
		buffer_add(out, bytes, sizeof(bytes));
	}
	tracepoint_destroy(tracepoint);
}
