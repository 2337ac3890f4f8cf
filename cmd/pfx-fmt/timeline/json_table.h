/*
 * Large tables in JSON, as the Firefox Profiler has them: an array for each column, and a length.
 *
 *	json_begin_table(json, "samples");
 *	json_each_cell(i, json, "time", count)
 *		json_add_number(json, times[i]);
 *	json_end_table(json, count);
 *
 * They are written out as they grow.
 */
#pragma once

#include "base/text.h"
#include "io/output.h"

struct json {
	struct output *output;
	struct error *error; /* the first one in writing, for the caller to take */
};

/* Adds JSON's own syntax, as it is. */
static inline void json_add(struct json *json, const char *syntax)
{
	buffer_add_string(&json->output->buffer, syntax);
}

static inline void json_add_number(struct json *json, uint64_t number)
{
	text_add_unsigned(&json->output->buffer, number, 0);
}

/* For an id that counts from 1: the index that counts from 0, or `none` for id 0. */
static inline void json_add_index(struct json *json, uint64_t id, const char *none)
{
	if (id)
		json_add_number(json, id - 1);
	else
		json_add(json, none);
}

/* Adds a quoted string. */
void json_add_text(struct json *json, struct bytes text);
void json_add_milliseconds(struct json *json, uint64_t nanoseconds);

/* A table or an array is a member of an object, and has a comma after it. */
void json_begin_table(struct json *json, const char *name);
void json_end_table(struct json *json, size_t length);
/* Ends any other object, right after a table or an array, in place of that comma. */
void json_end_object(struct json *json);

/* Adds an array, for whose elements the loop's body adds the values. */
#define json_each_cell(i, json, name, count)                                                       \
	for (size_t i = json_begin_array(json, name); json_next_cell(json, i, count); (i)++)

/* Adds an array whose elements are all this piece of JSON. */
void json_add_constants(struct json *json, const char *name, size_t count, const char *value);

/* These two serve the macro. */
size_t json_begin_array(struct json *json, const char *name);

static inline bool json_next_cell(struct json *json, size_t index, size_t count)
{
	struct error *error = output_drain(json->output);

	if (UNLIKELY(error))
		json->error = error_first(json->error, error);
	if (index == count)
		json_add(json, "],");
	else if (index)
		json_add(json, ",");
	return index < count;
}
