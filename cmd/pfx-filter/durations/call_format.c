#include "call_format.h"

/* A dynamic field has 16 bits for the offset of its value, and 16 for the size. */
enum { PAYLOAD_MAX = UINT16_MAX, PLACE_SIZE = sizeof(uint32_t) };

struct slot {
	uint32_t offset, size;
	bool is_dynamic, is_relative;
};

struct call_format {
	const struct tracepoint *entry;
	bool is_syscall, swap;
	bool has_dynamic_arguments;
	size_t entry_size, size; /* of the fields, without the values of dynamic ones */
	struct slot duration, syscall, error;
	VEC(struct slot) results;
	struct buffer lines; /* that declare the added fields */
};

static struct slot add_field(struct call_format *format, struct trace_field field)
{
	bool is_taken = tracepoint_field(format->entry, field.name);
	size_t size = field.is_dynamic ? PLACE_SIZE : field.size;
	struct slot slot = { .offset = ALIGN_UP(format->size, size >= 8 ? 8 : PLACE_SIZE),
			     .size = size,
			     .is_dynamic = field.is_dynamic };

	buffer_printf(&format->lines, "\tfield:%s %s%s;\toffset:%u;\tsize:%u;\tsigned:%d;\n",
		      field.is_dynamic ? "__data_loc char[]" : field.type,
		      is_taken ? CALL_RENAMING_PREFIX : "", field.name, slot.offset, slot.size,
		      field.is_signed);
	format->size = slot.offset + slot.size;
	return slot;
}

static struct slot add_string(struct call_format *format, const char *name)
{
	return add_field(format, (struct trace_field){ .name = name, .is_dynamic = true });
}

struct call_format *call_format_create(const struct tracepoint *entry,
				       const struct tracepoint *exit, const field_list *results,
				       bool is_syscall)
{
	struct call_format *format = xcalloc(1, sizeof(*format));

	*format = (struct call_format){ .entry = entry, .is_syscall = is_syscall };
	vec_each(field, &entry->fields) {
		size_t end =
			(size_t)field->offset + MAX(field->size, PLACE_SIZE * field->is_dynamic);

		format->entry_size = MAX(format->entry_size, MIN(end, PAYLOAD_MAX));
		format->has_dynamic_arguments |= field->is_dynamic;
		format->swap = field->swap;
	}
	format->size = format->entry_size;
	format->duration = add_field(
		format, (struct trace_field){ .name = "duration", .type = "u64", .size = 8 });
	if (is_syscall) {
		format->syscall = add_string(format, "syscall");
		format->error = add_string(format, "errno");
	}
	vec_each(result, results) {
		struct trace_field field = **result;
		AUTO_FREE char *hex_type = xasprintf("x%u", 8 * field.size);

		if (probe_field_is_hex(exit, &field))
			field.type = hex_type;
		vec_push(&format->results, add_field(format, field));
	}
	return format;
}

void call_format_destroy(struct call_format *format)
{
	if (!format)
		return;
	vec_release(&format->results);
	buffer_release(&format->lines);
	free(format);
}

char *call_format_text(const struct call_format *format, const char *entry_format)
{
	const char *end = strstr(entry_format, "\nprint fmt:") ?: strchr(entry_format, '\0');

	return xasprintf("%.*s%.*s%s", (int)(end - entry_format), entry_format,
			 (int)format->lines.size, format->lines.data, end);
}

/* Payloads are in the recorder's byte order. */
static inline void put_number(const struct call_format *format, struct buffer *payload,
			      struct slot slot, uint64_t value)
{
	if (UNLIKELY(format->swap))
		value = __builtin_bswap64(value << (64 - 8 * slot.size));
	if (slot.size == sizeof(value))
		memcpy(payload->data + slot.offset, &value, sizeof(value));
	else
		memcpy(payload->data + slot.offset, &value, slot.size);
}

/* Adds the value of a dynamic field at the end. One that does not fit is left empty. */
static void put_dynamic(const struct call_format *format, struct buffer *payload, struct slot slot,
			struct bytes value)
{
	size_t origin = slot.is_relative ? slot.offset + PLACE_SIZE : 0;
	bool fits = payload->size + value.size <= PAYLOAD_MAX;

	put_number(format, payload, slot, fits ? value.size << 16 | (payload->size - origin) : 0);
	if (fits)
		buffer_add_bytes(payload, value);
}

/* Copies the whole value of a dynamic field. That of a string can go on after a NUL. */
static void copy_dynamic(const struct call_format *format, struct buffer *payload, struct slot slot,
			 const struct trace_field *field, struct bytes from)
{
	struct bytes value;

	put_dynamic(format, payload, slot,
		    trace_whole_bytes(field, from, &value) ? value : bytes_of(NULL, 0));
}

static void copy_entry(const struct call_format *format, struct bytes entry, struct buffer *payload)
{
	payload->size = 0;
	buffer_add(payload, entry.data, MIN(entry.size, format->entry_size));
	buffer_fill(payload, 0, format->size - payload->size);
	if (!format->has_dynamic_arguments)
		return;
	vec_each(field, &format->entry->fields)
		if (field->is_dynamic && field->offset < PAYLOAD_MAX)
			copy_dynamic(format, payload,
				     (struct slot){ .offset = field->offset,
						    .size = PLACE_SIZE,
						    .is_relative = field->is_relative },
				     field, entry);
}

static struct bytes with_nul(const char *text)
{
	return bytes_of(text, strlen(text) + 1);
}

void call_format_fill(const struct call_format *format, const struct call_values *values,
		      struct buffer *payload)
{
	copy_entry(format, values->entry, payload);
	put_number(format, payload, format->duration, values->duration);
	if (format->is_syscall) {
		put_dynamic(format, payload, format->syscall, with_nul(values->syscall));
		put_dynamic(format, payload, format->error, with_nul(values->error));
	}
	for (size_t i = 0; i < MIN(format->results.count, values->results->count); i++) {
		const struct trace_field *field = values->results->items[i];
		struct slot slot = format->results.items[i];
		uint64_t value;

		if (slot.is_dynamic && field->is_dynamic)
			copy_dynamic(format, payload, slot, field, values->exit);
		else if (!slot.is_dynamic && !field->is_dynamic &&
			 trace_number(field, values->exit, &value))
			put_number(format, payload, slot, value);
	}
}
