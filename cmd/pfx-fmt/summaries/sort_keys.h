/*
 * The keys of --sort. Those that describe a place in code, such as sym and dso, become details of
 * the profile's frames, so that they apply to every frame of a stack. The others are cells of the
 * sample, and each combination of them gets a number: the `key` of a row.
 */
#pragma once

#include "../common/escape.h"
#include "../common/printer.h"

struct sort_keys;

/* The keys are those of the printer's options. `*result` is to be destroyed even if this fails. */
MUST_CHECK struct error *sort_keys_create(struct printer *printer, enum syntax syntax,
					  struct sort_keys **result);
void sort_keys_destroy(struct sort_keys *keys);

const column_list *sort_keys_columns(const struct sort_keys *keys);
/* A set of enum frame_detail. */
unsigned sort_keys_detail(const struct sort_keys *keys);

/* Takes every item that is not a sample. */
void sort_keys_take(struct sort_keys *keys, const struct item *item);
/* The key for the rows of a sample. */
uint32_t sort_keys_find(struct sort_keys *keys, const struct sample *sample);

/* Forgets all keys, at the end of a span. */
void sort_keys_clear(struct sort_keys *keys);
/* Ends the input. Samples that follow are a baseline's, and belong to this printer, if any. */
void sort_keys_end_input(struct sort_keys *keys, struct printer *baseline);

/* Adds one key of a row, as a cell. It is empty, or null in JSON, if there is no value. */
void sort_keys_add_cell(const struct sort_keys *keys, size_t column,
			const struct frame_table *frames, const struct row *row,
			struct buffer *out);
