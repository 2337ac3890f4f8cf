/*
 * A tracepoint's fields, and their values in a payload. libtraceevent parses the format; this
 * module reads the payload, in the recorder's byte order and never past its end.
 */
#pragma once

#include "base/cursor.h"
#include "event/event.h"

struct tep_event;
struct tep_format_field;

enum trace_kind {
	TRACE_NUMBER,
	TRACE_STRING,
	TRACE_ARRAY, /* of numbers; of bytes, where the type is no number */
};

struct trace_field {
	const char *name, *type;
	enum trace_kind kind;
	uint32_t offset, size;
	uint32_t item_size; /* 1, 2, 4 or 8: of the number, or of each one in the array */
	bool is_signed;
	bool is_pointer;
	bool is_common;	  /* one of those that every tracepoint starts with */
	bool is_dynamic;  /* holds the offset and length of its value */
	bool is_relative; /* and that offset counts from the field's end */
	bool is_code;	  /* the format prints it as a kernel function */
	bool is_data;	  /* a string that holds any bytes, such as those given to write(2) */
	bool swap;
	const struct tep_format_field *parsed;
};

struct tracepoint {
	VEC(struct trace_field) fields;
	bool has_code;	/* some field is_code */
	bool can_print; /* libtraceevent understood the "print fmt" line */
	struct tep_event *parsed;
};

/* NULL if the event has no format, or one without readable fields. */
struct tracepoint *tracepoint_create(const struct event *event, bool big_endian, int long_size);
void tracepoint_destroy(struct tracepoint *tracepoint);

const struct trace_field *tracepoint_field(const struct tracepoint *tracepoint, const char *name);

/* Without parsing the whole format: "sched:sched_switch" for the caller to free, or NULL. */
char *tracepoint_full_name(const struct event *event);
/* Likewise the value for attr.config, or -1. */
int64_t trace_format_id(const char *format);
/* Likewise false if no field can be is_code. */
bool tracepoint_may_have_code(const struct event *event);

/* One number from `cursor`, with its sign extended if it has one. */
static inline uint64_t trace_next_number(const struct trace_field *field, struct cursor *cursor)
{
	unsigned spare = (64 - 8 * field->item_size) % 64;
	uint64_t value = field->item_size == 8	 ? cursor_u64(cursor)
			 : field->item_size == 4 ? cursor_u32(cursor)
			 : field->item_size == 2 ? cursor_u16(cursor)
						 : cursor_u8(cursor);

	return field->is_signed ? (uint64_t)((int64_t)(value << spare) >> spare) : value;
}

/* The value of a TRACE_NUMBER. False if the payload is too short for it. */
static inline bool trace_number(const struct trace_field *field, struct bytes payload,
				uint64_t *value)
{
	struct cursor cursor = cursor_of(payload, field->swap);

	cursor_skip(&cursor, field->offset);
	*value = trace_next_number(field, &cursor);
	return !cursor.overrun;
}

/* The bytes of any field: a string's without its NUL. False if the payload is too short. */
bool trace_bytes(const struct trace_field *field, struct bytes payload, struct bytes *value);
/* The same, but a string keeps its NULs and whatever follows them. */
bool trace_whole_bytes(const struct trace_field *field, struct bytes payload, struct bytes *value);

/* Adds a string field as a literal of C. */
void trace_add_quoted(const struct trace_field *field, struct bytes payload, struct buffer *out);

/* Adds the non-zero values of the fields that hold kernel code. */
void tracepoint_add_code(const struct tracepoint *tracepoint, struct bytes payload,
			 u64_vec *addresses);

/* One conversion of a "print fmt" string, and the plain text before it. */
struct trace_conversion {
	struct bytes text;
	struct bytes whole; /* from the % on; empty at the end of the format */
	char letter;	    /* 'd', 's', 'p' and so on */
	char extension;	    /* the first letter after a %p, or 0 */
	int stars;	    /* further arguments that give its width or precision */
};

/* Steps `format` past the next conversion. "%%" counts as one, which takes no argument. */
struct trace_conversion trace_next_conversion(const char **format);

static inline bool trace_conversion_is_code(const struct trace_conversion *conversion)
{
	return conversion->extension && strchr("sSfF", conversion->extension);
}
