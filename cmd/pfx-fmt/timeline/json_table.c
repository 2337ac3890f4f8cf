#include "json_table.h"

#include "../common/escape.h"

void json_add_text(struct json *json, struct bytes text)
{
	add_text_cell(&json->output->buffer, SYNTAX_JSON, text);
}

void json_add_milliseconds(struct json *json, uint64_t nanoseconds)
{
	struct buffer *out = &json->output->buffer;

	text_add_unsigned(out, nanoseconds / NS_PER_MS, 0);
	if (!(nanoseconds % NS_PER_MS))
		return;
	buffer_add_char(out, '.');
	text_add_six_digits(out, nanoseconds % NS_PER_MS);
	while (out->data[out->size - 1] == '0')
		out->size--;
}

void json_begin_table(struct json *json, const char *name)
{
	buffer_printf(&json->output->buffer, "\n\"%s\":{", name);
}

void json_end_table(struct json *json, size_t length)
{
	buffer_printf(&json->output->buffer, "\"length\":%zu},", length);
}

size_t json_begin_array(struct json *json, const char *name)
{
	buffer_printf(&json->output->buffer, "\"%s\":[", name);
	return 0;
}

void json_add_constants(struct json *json, const char *name, size_t count, const char *value)
{
	json_each_cell(i, json, name, count)
		json_add(json, value);
}

void json_end_object(struct json *json)
{
	struct buffer *out = &json->output->buffer;

	out->data[out->size - 1] = '}';
}
