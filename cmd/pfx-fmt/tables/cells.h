/* One cell of a table, for every field, in CSV, TSV or JSON. */
#pragma once

#include "../cache.h"
#include "../escape.h"
#include "../trace/trace_text.h"

/* What a cell depends on. Any but the first is made once for each id. */
enum scope { BY_SAMPLE, BY_EVENT, BY_THREAD, BY_LOCATION };

struct column {
	enum field field;
	const char *name;
	/* For trace.NAME: by event, the field's index plus one, or -1 if the event has none. */
	VEC(int) members;
};

struct cells {
	struct printer *printer;
	enum syntax syntax;
	struct trace_text trace;
	struct cache chain_pieces;
	frame_list frames;
	struct buffer text; /* a value on its way to being escaped */
};

void cells_release(struct cells *cells);

enum scope field_scope(enum field field);

/* Adds the column's value for a sample: nothing, or null in JSON, if it was not recorded. */
void add_cell(struct cells *cells, struct column *column, const struct sample *sample,
	      struct buffer *out);
