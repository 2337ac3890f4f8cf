#include "raw/tracing_data.h"

#include <unistd.h>

#include "base/cursor.h"

static const char magic[] = { 23, 8, 68, 't', 'r', 'a', 'c', 'i', 'n', 'g' };

static void take_formats(struct tracing_data *data, struct cursor *cursor, const char *system)
{
	for (uint32_t left = cursor_u32(cursor); left && !cursor->overrun; left--) {
		struct bytes text = cursor_bytes(cursor, cursor_u64(cursor));

		if (text.size)
			vec_push(&data->formats, (struct trace_format){ system, text });
	}
}

void tracing_data_parse(struct tracing_data *data, struct bytes block)
{
	struct cursor cursor = cursor_of(block, false);

	*data = (struct tracing_data){};
	if (!bytes_equal(cursor_bytes(&cursor, sizeof(magic)), bytes_of(magic, sizeof(magic))))
		return;
	bool has_task_names = strcmp(cursor_string(&cursor), "0.6") >= 0;

	cursor.swap = cursor_u8(&cursor);
	data->long_size = cursor_u8(&cursor);
	cursor_u32(&cursor); /* the page size */
	for (int header = 0; header < 2; header++) {
		cursor_string(&cursor);
		cursor_skip(&cursor, cursor_u64(&cursor));
	}
	take_formats(data, &cursor, "ftrace");
	for (uint32_t left = cursor_u32(&cursor); left && !cursor.overrun; left--)
		take_formats(data, &cursor, cursor_string(&cursor));
	cursor_skip(&cursor, cursor_u32(&cursor)); /* kallsyms, which perf leaves empty */
	data->printk_formats = cursor_bytes(&cursor, cursor_u32(&cursor));
	if (has_task_names)
		data->task_names = cursor_bytes(&cursor, cursor_u64(&cursor));
}

void tracing_data_release(struct tracing_data *data)
{
	vec_release(&data->formats);
}

static void add_name(struct buffer *out, const char *name)
{
	buffer_add(out, name, strlen(name) + 1);
}

static void add_file(struct buffer *out, struct bytes text)
{
	buffer_add_u64(out, text.size);
	buffer_add_bytes(out, text);
}

void tracing_data_write(const struct tracing_data *data, struct bytes header_page,
			struct bytes header_event, struct buffer *out)
{
	buffer_add(out, magic, sizeof(magic));
	add_name(out, "0.6");
	buffer_add_char(out, 0); /* little-endian */
	buffer_add_char(out, sizeof(long));
	buffer_add_u32(out, getpagesize());
	add_name(out, "header_page");
	add_file(out, header_page);
	add_name(out, "header_event");
	add_file(out, header_event);
	buffer_add_u32(out, 0);			  /* ftrace's formats go with the others */
	buffer_add_u32(out, data->formats.count); /* a system may be named many times */
	vec_each(format, &data->formats) {
		add_name(out, format->system);
		buffer_add_u32(out, 1);
		add_file(out, format->text);
	}
	buffer_add_u32(out, 0); /* kallsyms */
	buffer_add_u32(out, data->printk_formats.size);
	buffer_add_bytes(out, data->printk_formats);
	add_file(out, data->task_names);
}
