/* The layout of a call's payload (event/call.h): its format file, and how to fill it. */
#pragma once

#include "event/call.h"

typedef VEC(const struct trace_field *) field_list;

struct call_format;

/* `results` are the fields to take from `exit`. The entry outlives the format. */
struct call_format *call_format_create(const struct tracepoint *entry,
				       const struct tracepoint *exit, const field_list *results,
				       bool is_syscall);
void call_format_destroy(struct call_format *format);

/* The entry's format file with the added fields, for the caller to free. */
char *call_format_text(const struct call_format *format, const char *entry_format);

struct call_values {
	struct bytes entry, exit; /* their payloads */
	/*
	 * Of this exit. A function can have several, which have their fields at different places.
	 */
	const field_list *results;
	uint64_t duration;
	const char *syscall, *error; /* of a system call */
};

/* Replaces what `payload` holds. */
void call_format_fill(const struct call_format *format, const struct call_values *values,
		      struct buffer *payload);
