/* The rows of a report as csv, tsv or jsonl. */
#include "../common/values.h"
#include "../summaries/sort_keys.h"
#include "../tables/cells.h"
#include "ranking.h"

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

static bool has_durations(const struct profile *profile)
{
	for (uint32_t id = 1; id <= profile_event_count(profile); id++)
		if (profile_event(profile, id)->has_durations)
			return true;
	return false;
}

static void add_call_figures(struct line *line, const struct row_calls *calls)
{
	static const struct {
		const char *name;
		unsigned percent;
	} percentiles[] = { { "p50", 50 }, { "p99", 99 }, { "max", 100 } };

	add_number(line, "errors", calls ? calls->errors : 0);
	for (size_t i = 0; i < COUNT_OF(percentiles); i++) {
		if (calls)
			add_number(line, percentiles[i].name,
				   histogram_percentile(&calls->durations, percentiles[i].percent));
		else if (begin_cell(line, percentiles[i].name) && line->syntax == SYNTAX_JSON)
			buffer_add_string(line->out, "null");
	}
}

/*
 * The event and the span's time come last, so that the other columns always have the same places.
 */
static void add_line(const struct summary *summary, bool has_calls, const struct row *row)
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
	if (has_calls)
		add_call_figures(&line, values.calls);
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
	bool has_calls = has_durations(summary->profile);

	if (summary->is_first && !options->no_column_names &&
	    options->summary.format->syntax != SYNTAX_JSON)
		add_line(summary, has_calls, NULL);
	vec_each(row, rows) {
		add_line(summary, has_calls, row);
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
