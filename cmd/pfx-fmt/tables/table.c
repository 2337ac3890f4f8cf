/* --format csv, tsv and jsonl: a row for each sample. */
#include "../format.h"
#include "cells.h"

/* Neighbouring columns of one scope, which are spelled and cached together. */
struct stretch {
	enum scope scope;
	size_t first, end;
	struct cache cache;
};

struct table {
	struct printer *printer;
	struct cells cells;
	VEC(struct column) columns;
	struct cache leads; /* by column: the separator, and in JSON the key */
	VEC(struct stretch) stretches;
	bool has_samples;
};

static void remove_column(struct table *table, const char *name)
{
	size_t kept = 0;

	vec_each(column, &table->columns)
		if (strcmp(column->name, name) != 0)
			table->columns.items[kept++] = *column;
	table->columns.count = kept;
}

static bool has_column(const struct table *table, const char *name)
{
	vec_each(column, &table->columns)
		if (!strcmp(column->name, name))
			return true;
	return false;
}

static struct error *choose_columns(struct table *table)
{
	static const enum field usual[] = { FIELD_HOST,	     FIELD_TIME, FIELD_EVENT,  FIELD_COMM,
					    FIELD_PID,	     FIELD_TID,	 FIELD_CPU,    FIELD_PERIOD,
					    FIELD_IP,	     FIELD_SYM,	 FIELD_SYMOFF, FIELD_DSO,
					    FIELD_CALLCHAIN, FIELD_TRACE };

	for (size_t i = 0; i < COUNT_OF(usual); i++)
		vec_push(&table->columns, (struct column){ usual[i], field_infos[usual[i]].name });
	vec_each(word, &table->printer->options->fields) {
		if (word->type != ANY_TYPE)
			return error_usage(
				"-F: a table has the same columns for every event, so they take no type");
		if (word->action == WORD_CLEAR)
			table->columns.count = 0;
		else if (word->action == WORD_REMOVE)
			remove_column(table, word->name);
		else if (!has_column(table, word->name))
			vec_push(&table->columns, (struct column){ word->field, word->name });
	}
	return table->columns.count ? NULL : error_usage("-F: no column is left");
}

static void add_lead(struct table *table, size_t index)
{
	enum syntax syntax = table->cells.syntax;
	struct buffer *out = cache_begin(&table->leads);

	if (syntax == SYNTAX_JSON) {
		buffer_add_char(out, index ? ',' : '{');
		add_text_cell(out, syntax, bytes_of_string(table->columns.items[index].name));
		buffer_add_char(out, ':');
	} else if (index) {
		buffer_add_char(out, syntax == SYNTAX_CSV ? ',' : '\t');
	}
	cache_end(&table->leads, index, false);
}

static struct error *create(struct printer *printer, enum syntax syntax, void **state)
{
	struct table *table = *state = xcalloc(1, sizeof(*table));
	struct buffer *out = &printer->output.buffer;
	bool has_names = syntax != SYNTAX_JSON && !printer->options->no_column_names;

	table->printer = printer;
	table->cells = (struct cells){ printer, syntax, .trace.printer = printer };
	TRY(choose_columns(table));
	for (size_t i = 0; i < table->columns.count; i++) {
		enum scope scope = field_scope(table->columns.items[i].field);

		if (!i || scope != vec_last(&table->stretches).scope)
			vec_push(&table->stretches, (struct stretch){ scope, i });
		vec_last(&table->stretches).end = i + 1;
		add_lead(table, i);
		if (has_names) {
			cache_copy(&table->leads, &table->leads.pieces.items[i], out);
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

	vec_each(column, &table->columns)
		vec_release(&column->members);
	vec_each(stretch, &table->stretches)
		cache_release(&stretch->cache);
	vec_release(&table->columns);
	vec_release(&table->stretches);
	cache_release(&table->leads);
	cells_release(&table->cells);
	free(table);
}

static inline void add_stretch(struct table *table, const struct stretch *stretch,
			       const struct sample *sample, struct buffer *out)
{
	for (size_t i = stretch->first; i < stretch->end; i++) {
		cache_copy(&table->leads, &table->leads.pieces.items[i], out);
		add_cell(&table->cells, &table->columns.items[i], sample, out);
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
	if (table->cells.syntax == SYNTAX_JSON)
		buffer_add_char(out, '}');
	else if (table->cells.syntax == SYNTAX_CSV && out->size == start)
		buffer_add_string(out, "\"\""); /* readers take an empty line for no row */
	buffer_add_char(out, '\n');
	table->has_samples = true;
	return NULL;
}

static struct error *take_other(void *state, const struct item *item)
{
	struct table *table = state;

	if (item->kind == ITEM_EVENT) {
		trace_text_forget(&table->cells.trace, item->id);
		vec_each(column, &table->columns)
			*vec_slot(&column->members, item->id) = 0;
	}
	if (item->kind == ITEM_EVENT || item->kind == ITEM_HOST || item->kind == ITEM_RESET) {
		vec_each(stretch, &table->stretches)
			cache_clear(&stretch->cache);
		cache_clear(&table->cells.chain_pieces);
	}
	return NULL;
}

/* A misspelled trace.NAME gives only empty cells, which is easy to miss. */
static struct error *finish(void *state, const char *failure)
{
	struct table *table = state;

	vec_each(column, &table->columns) {
		bool was_found = column->field != FIELD_TRACE_MEMBER || !table->has_samples;

		vec_each(member, &column->members)
			was_found |= *member > 0;
		if (!was_found)
			report_notice(
				&table->printer->tool->report,
				"no sample had the field '%s': see pfx-decode --evlist --trace-fields",
				trace_member_name(column->name));
	}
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
