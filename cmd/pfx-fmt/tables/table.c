/* --format csv, tsv and jsonl: a row for each sample. */
#include "../common/cache.h"
#include "../common/format.h"
#include "cells.h"

/* Neighbouring columns of one scope, which are spelled and cached together. */
struct stretch {
	enum scope scope;
	size_t first, end;
	struct cache cache;
};

struct table {
	struct printer *printer;
	enum syntax syntax;
	column_list columns;
	struct cells *cells;
	struct cache leads; /* by column: the separator, and in JSON the key */
	VEC(struct stretch) stretches;
};

static struct error *choose_columns(struct table *table)
{
	static const enum field usual[] = { FIELD_HOST,	     FIELD_TIME, FIELD_EVENT,  FIELD_COMM,
					    FIELD_PID,	     FIELD_TID,	 FIELD_CPU,    FIELD_PERIOD,
					    FIELD_IP,	     FIELD_SYM,	 FIELD_SYMOFF, FIELD_DSO,
					    FIELD_CALLCHAIN, FIELD_TRACE };

	for (size_t i = 0; i < COUNT_OF(usual); i++)
		columns_add(&table->columns, usual[i]);
	return error_context(columns_apply(&table->columns, &table->printer->options->fields),
			     "-F");
}

static NEVER_INLINE const struct piece *spell_lead(struct table *table, size_t column)
{
	add_cell_lead(cache_begin(&table->leads), table->syntax, !column,
		      table->columns.items[column].name);
	return cache_end(&table->leads, column, false);
}

static inline void add_lead(struct table *table, size_t column, struct buffer *out)
{
	cache_copy(&table->leads, cache_find(&table->leads, column) ?: spell_lead(table, column),
		   out);
}

static struct error *create(struct printer *printer, enum syntax syntax, void **state)
{
	struct table *table = *state = xcalloc(1, sizeof(*table));
	struct buffer *out = &printer->output.buffer;
	bool has_names = syntax != SYNTAX_JSON && !printer->options->no_column_names;

	*table = (struct table){ .printer = printer,
				 .syntax = syntax,
				 .leads.catalog = printer->catalog };
	TRY(choose_columns(table));
	table->cells = cells_create(printer, syntax, &table->columns);
	for (size_t i = 0; i < table->columns.count; i++) {
		enum scope scope = field_scope(table->columns.items[i].field);

		if (!i || scope != vec_last(&table->stretches).scope)
			vec_push(&table->stretches,
				 (struct stretch){ .scope = scope,
						   .first = i,
						   .cache.catalog = printer->catalog });
		vec_last(&table->stretches).end = i + 1;
		if (has_names) {
			add_lead(table, i, out);
			add_text_cell(out, syntax, bytes_of_string(table->columns.items[i].name));
		}
	}
	if (has_names)
		buffer_add_char(out, '\n');
	return NULL;
}

static struct error *create_csv(struct printer *printer, void **state)
{
	return create(printer, SYNTAX_CSV, state);
}

static struct error *create_tsv(struct printer *printer, void **state)
{
	return create(printer, SYNTAX_TSV, state);
}

static struct error *create_jsonl(struct printer *printer, void **state)
{
	return create(printer, SYNTAX_JSON, state);
}

static void destroy(void *state)
{
	struct table *table = state;

	cells_destroy(table->cells);
	vec_each(stretch, &table->stretches)
		cache_release(&stretch->cache);
	vec_release(&table->columns);
	vec_release(&table->stretches);
	cache_release(&table->leads);
	free(table);
}

static inline void add_stretch(struct table *table, const struct stretch *stretch,
			       const struct sample *sample, struct buffer *out)
{
	for (size_t i = stretch->first; i < stretch->end; i++) {
		add_lead(table, i, out);
		cells_add(table->cells, i, sample, out);
	}
}

static struct error *print_row(void *state, const struct sample *sample)
{
	struct table *table = state;
	struct buffer *out = &table->printer->output.buffer;
	const uint32_t ids[] = { [BY_EVENT] = sample->event,
				 [BY_THREAD] = sample->thread,
				 [BY_LOCATION] = sample->location };
	size_t start = out->size;

	vec_each(stretch, &table->stretches) {
		if (stretch->scope == BY_SAMPLE) {
			add_stretch(table, stretch, sample, out);
			continue;
		}
		const struct piece *piece = cache_find(&stretch->cache, ids[stretch->scope]);

		if (UNLIKELY(!piece)) {
			add_stretch(table, stretch, sample, cache_begin(&stretch->cache));
			piece = cache_end(&stretch->cache, ids[stretch->scope], false);
		}
		cache_copy(&stretch->cache, piece, out);
	}
	if (table->syntax == SYNTAX_JSON)
		buffer_add_char(out, '}');
	else if (table->syntax == SYNTAX_CSV && out->size == start)
		buffer_add_string(out, "\"\""); /* readers take an empty line for no row */
	buffer_add_char(out, '\n');
	return NULL;
}

static struct error *take_other(void *state, const struct item *item)
{
	struct table *table = state;

	if (item->kind == ITEM_EVENT)
		cells_forget_event(table->cells, item->id);
	if (item->kind == ITEM_EVENT || item->kind == ITEM_HOST)
		vec_each(stretch, &table->stretches)
			cache_clear(&stretch->cache);
	return NULL;
}

static struct error *finish(void *state, const char *failure)
{
	const struct table *table = state;

	cells_notice_unknown_members(table->cells);
	return NULL;
}

#define TABLE_FORMAT(create_function)                                                              \
	{                                                                                          \
		.create = (create_function), .destroy = destroy, .sample = print_row,              \
		.other = take_other, .finish = finish,                                             \
	}

const struct format csv_format = TABLE_FORMAT(create_csv);
const struct format tsv_format = TABLE_FORMAT(create_tsv);
const struct format jsonl_format = TABLE_FORMAT(create_jsonl);
