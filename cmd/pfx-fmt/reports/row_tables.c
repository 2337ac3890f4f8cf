/* The rows of a report as csv, tsv or jsonl. */
#include "../tables/cells.h"
#include "../values.h"
#include "ranking.h"
#include "sort_keys.h"

/* One line of the table: a row, or the names of the columns. */
struct line {
	enum syntax syntax;
	const struct row *row; /* NULL for the names */
	struct buffer *out;
	size_t cells; /* so far */
};

/* Starts a cell. Returns whether its value is to follow, which is not so in the line of names. */
static bool begin_cell(struct line *line, const char *name)
{
	add_cell_lead(line->out, line->syntax, !line->cells++, name);
	if (!line->row)
		add_text_cell(line->out, line->syntax, bytes_of_string(name));
	return line->row;
}

static void add_number(struct line *line, const char *name, uint64_t value)
{
	if (begin_cell(line, name))
		text_add_unsigned(line->out, value, 0);
}

/* The event and the span's time come last, so that the other columns always have the same places.
 */
static void add_line(const struct summary *summary, const struct row *row)
{
	const struct summary_options *options = &summary->printer->options->summary;
	const column_list *keys = sort_keys_columns(summary->keys);
	struct buffer *out = &summary->printer->output.buffer;
	struct line line = { .syntax = options->format->syntax, .row = row, .out = out };
	const struct row values = row ? *row : (struct row){};

	add_number(&line, "self", values.sums.self);
	add_number(&line, "total", values.sums.total);
	add_number(&line, "samples", values.samples);
	for (size_t i = 0; i < keys->count; i++)
		if (begin_cell(&line, keys->items[i].name))
			sort_keys_add_cell(summary->keys, i, profile_frames(summary->profile), row,
					   out);
	if (summary->has_baseline) {
		add_number(&line, "baseline_self", values.baseline.self);
		add_number(&line, "baseline_total", values.baseline.total);
	}
	if (summary->shows_events && !columns_have(keys, "event") && begin_cell(&line, "event"))
		add_text_cell(out, line.syntax,
			      bytes_of_string(profile_event(summary->profile, values.event)->name));
	if (options->span && !columns_have(keys, "time") && begin_cell(&line, "time")) {
		add_whole_seconds(out, summary->start, 0);
		add_decimals(out, summary->start, true);
	}
	buffer_add_string(out, line.syntax == SYNTAX_JSON ? "}\n" : "\n");
}

static struct error *write_table(const struct summary *summary)
{
	const struct print_options *options = summary->printer->options;
	const row_list *rows = rank_rows(summary);

	if (summary->is_first && !options->no_column_names &&
	    options->summary.format->syntax != SYNTAX_JSON)
		add_line(summary, NULL);
	vec_each(row, rows) {
		add_line(summary, row);
		TRY(output_drain(&summary->printer->output));
	}
	return NULL;
}

#define ROW_TABLE(table_syntax)                                                                    \
	{                                                                                          \
		.features = TAKES_SORT | TAKES_BASELINE, .has_rows = true,                         \
		.syntax = (table_syntax), .write = write_table,                                    \
	}

const struct summary_format csv_summary = ROW_TABLE(SYNTAX_CSV);
const struct summary_format tsv_summary = ROW_TABLE(SYNTAX_TSV);
const struct summary_format jsonl_summary = ROW_TABLE(SYNTAX_JSON);
