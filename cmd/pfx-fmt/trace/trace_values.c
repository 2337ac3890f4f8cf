#include "trace_values.h"

#include "../common/values.h"
#include "trace_text.h"

static void add_number(struct buffer *out, const struct trace_field *field, uint64_t value)
{
	if (field->is_signed)
		text_add_signed(out, (int64_t)value, 0);
	else
		text_add_unsigned(out, value, 0);
}

static enum value_kind add_scalar(struct printer *printer, const struct sample *sample,
				  const struct trace_field *field, uint64_t value,
				  struct buffer *out)
{
	uint64_t start = 0;
	const char *function =
		field->is_code ? trace_function(printer, sample, value, &start) : NULL;

	if (!field->is_code && !field->is_pointer) {
		add_number(out, field, value);
		return VALUE_NUMBER;
	}
	if (function) {
		buffer_add_string(out, function);
		buffer_add_char(out, '+');
	}
	add_address(out, value - start);
	return VALUE_TEXT;
}

enum value_kind trace_value(struct printer *printer, const struct sample *sample,
			    const struct trace_field *field, struct buffer *out)
{
	struct bytes payload = sample_bytes(sample, PART_PAYLOAD), bytes;
	uint64_t value;

	if (field->kind == TRACE_NUMBER)
		return trace_number(field, payload, &value)
			       ? add_scalar(printer, sample, field, value, out)
			       : VALUE_NONE;
	if (!trace_bytes(field, payload, &bytes))
		return VALUE_NONE;
	if (field->kind == TRACE_STRING) {
		buffer_add_bytes(out, bytes);
		return VALUE_TEXT;
	}
	buffer_add_char(out, '[');
	for (struct cursor items = cursor_of(bytes, field->swap);
	     cursor_left(&items) >= field->item_size;) {
		if (items.at != bytes.data)
			buffer_add_char(out, ',');
		add_number(out, field, trace_next_number(field, &items));
	}
	buffer_add_char(out, ']');
	return VALUE_LIST;
}
