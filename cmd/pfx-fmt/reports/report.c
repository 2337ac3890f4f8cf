/*
 * --format report: a table of where the weight goes, for a person. Every line that is not a row is
 * empty or starts with "#". On a terminal the table is cut to fit the window, and with --every it
 * is redrawn in place.
 */
#include <sys/ioctl.h>

#include "../summaries/sort_keys.h"
#include "figures.h"
#include "ranking.h"
#include "shorten.h"
#include "waits.h"

enum {
	GAP = 2,	 /* between columns */
	PADDED_MAX = 48, /* without a terminal, a longer cell pushes its neighbours to the right */
	SQUEEZED_MIN = 8,
	ROWS_MIN = 3, /* of an event, however small the window is */
};

enum figure {
	SELF_SHARE,
	TOTAL_SHARE,
	SAMPLES,
	CHANGE,
	SELF,
	BASELINE_SELF,
	TOTAL,
	BASELINE_TOTAL,
	CALLS,
	ERRORS,
	MEDIAN,
	P99,
	MAXIMUM,
};

static const char *const figure_names[] = {
	[SELF_SHARE] = "self", [TOTAL_SHARE] = "total",
	[SAMPLES] = "samples", [CHANGE] = "change",
	[SELF] = "self",       [BASELINE_SELF] = "baseline_self",
	[TOTAL] = "total",     [BASELINE_TOTAL] = "baseline_total",
	[CALLS] = "calls",     [ERRORS] = "errors",
	[MEDIAN] = "p50",      [P99] = "p99",
	[MAXIMUM] = "max",
};

static const enum figure usual_figures[] = { SELF_SHARE, TOTAL_SHARE, SAMPLES };
static const enum figure call_figures[] = {
	SELF_SHARE, TOTAL, CALLS, ERRORS, MEDIAN, P99, MAXIMUM
};
/* Changes are absolute, so that an unchanged function does not seem to move. */
static const enum figure baseline_figures[] = { CHANGE, SELF, BASELINE_SELF, TOTAL,
						BASELINE_TOTAL };

struct table {
	const struct summary *summary;
	struct buffer *out;
	struct winsize window; /* zeroed unless the output is a terminal */
	bool has_headings;
	size_t waits_lines; /* that the table of waits took */

	/* The columns are these figures, and then the keys. */
	const enum figure *figures;
	size_t figure_count, column_count;
	VEC(size_t) widths;
	struct buffer cell;
};

static void table_release(struct table *table)
{
	vec_release(&table->widths);
	buffer_release(&table->cell);
}

static void add_change(struct buffer *out, const struct profile_event *event, uint64_t now,
		       uint64_t before)
{
	buffer_add_string(out, now > before ? "+" : now < before ? "-" : "");
	add_weight(out, event, weight_distance(now, before));
}

static void add_percentile(struct buffer *out, const struct profile_event *event,
			   const struct row_calls *calls, unsigned percent)
{
	if (calls)
		add_weight(out, event, histogram_percentile(&calls->durations, percent));
}

static void add_figure(struct buffer *out, const struct summary *summary, enum figure figure,
		       const struct row *row)
{
	const struct profile_event *event = profile_event(summary->profile, row->event);
	const uint64_t values[] = {
		[SELF_SHARE] = row->sums.self,
		[TOTAL_SHARE] = row->sums.total,
		[SELF] = row->sums.self,
		[TOTAL] = row->sums.total,
		[BASELINE_SELF] = row->baseline.self,
		[BASELINE_TOTAL] = row->baseline.total,
	};

	if (figure == SELF_SHARE || figure == TOTAL_SHARE)
		add_share(out, values[figure], event->sums[SUM_WEIGHT]);
	else if (figure == SAMPLES || figure == CALLS)
		buffer_printf(out, "%lu", row->samples);
	else if (figure == ERRORS)
		buffer_printf(out, "%lu", row->calls ? row->calls->errors : 0);
	else if (figure >= MEDIAN)
		add_percentile(out, event, row->calls,
			       figure == MEDIAN ? 50
			       : figure == P99	? 99
						: 100);
	else if (figure == CHANGE && ranks_by_total(summary))
		add_change(out, event, row->sums.total, row->baseline.total);
	else if (figure == CHANGE)
		add_change(out, event, row->sums.self, row->baseline.self);
	else
		add_weight(out, event, values[figure]);
}

/* The text of a cell, or with no row the name of its column. It lasts until the next call. */
static struct bytes spell_cell(struct table *table, size_t column, const struct row *row)
{
	const struct summary *summary = table->summary;
	size_t key = column - table->figure_count;
	struct buffer *cell = &table->cell;

	cell->size = 0;
	if (column < table->figure_count && row)
		add_figure(cell, summary, table->figures[column], row);
	else if (column < table->figure_count)
		buffer_add_string(cell, figure_names[table->figures[column]]);
	else if (row)
		sort_keys_add_cell(summary->keys, key, profile_frames(summary->profile), row, cell);
	else
		buffer_add_string(cell, sort_keys_columns(summary->keys)->items[key].name);
	return cell->size ? buffer_bytes(cell) : bytes_of_string("-");
}

/* Narrows the widest keys until a line fits the window. */
static void squeeze(struct table *table)
{
	size_t sum = GAP * table->column_count;

	vec_each(width, &table->widths) {
		*width = MIN(*width, table->window.ws_col);
		sum += *width;
	}
	for (; sum > table->window.ws_col; sum--) {
		size_t *widest = &table->widths.items[table->figure_count];

		for (size_t *width = widest; width <= &vec_last(&table->widths); width++)
			widest = *width > *widest ? width : widest;
		if (*widest <= SQUEEZED_MIN)
			return;
		--*widest;
	}
}

static void measure(struct table *table, const struct row *rows, size_t count)
{
	table->widths.count = 0;
	for (size_t column = 0; column < table->column_count; column++) {
		size_t width = text_width(spell_cell(table, column, NULL));

		/* The figures get room for "100.00%", so that the columns of top stay in place. */
		if (column < table->figure_count)
			width = MAX(width, strlen("100.00%"));
		for (size_t i = 0; i < count; i++) {
			size_t needed = text_width(spell_cell(table, column, &rows[i]));

			width = MAX(width, needed);
		}
		vec_push(&table->widths, table->window.ws_col ? width : MIN(width, PADDED_MAX));
	}
	if (table->window.ws_col)
		squeeze(table);
}

/* Adds a row, or with none the names of the columns. */
static void add_line(struct table *table, const struct row *row)
{
	struct buffer *out = table->out;

	buffer_add_char(out, row ? ' ' : '#');
	for (size_t column = 0; column < table->column_count; column++) {
		struct bytes text = spell_cell(table, column, row);
		size_t width = table->widths.items[column], used = text_width(text);

		buffer_fill(out, ' ', column ? GAP : GAP - 1);
		if (column < table->figure_count)
			buffer_fill(out, ' ', width - MIN(used, width));
		size_t start = out->size;

		if (table->window.ws_col && used > width) {
			add_shortened(out, text, width);
			used = text_width(bytes_of(out->data + start, out->size - start));
		} else {
			buffer_add_bytes(out, text);
		}
		if (column >= table->figure_count && column + 1 < table->column_count)
			buffer_fill(out, ' ', width - MIN(used, width));
	}
	buffer_add_char(out, '\n');
}

static bool is_listed(const struct profile *profile, uint32_t event)
{
	const uint64_t *sums = profile_event(profile, event)->sums;

	return sums[SUM_SAMPLES] || sums[SUM_BASELINE];
}

/* The events share a window. Each needs four more lines, and the title and the prompt need two. */
static size_t rows_per_event(const struct table *table, size_t events)
{
	size_t lines =
		(table->window.ws_row - MIN(table->window.ws_row, 2 + table->waits_lines)) / events;

	return !table->window.ws_row ? SIZE_MAX : lines > 4 + ROWS_MIN ? lines - 4 : ROWS_MIN;
}

static void choose_figures(struct table *table, uint32_t event)
{
	const struct summary *summary = table->summary;

	if (summary->has_baseline) {
		table->figures = baseline_figures;
		table->figure_count = COUNT_OF(baseline_figures);
	} else if (profile_event(summary->profile, event)->has_durations) {
		table->figures = call_figures;
		table->figure_count = COUNT_OF(call_figures);
	} else {
		table->figures = usual_figures;
		table->figure_count = COUNT_OF(usual_figures);
	}
	table->column_count = table->figure_count + sort_keys_columns(summary->keys)->count;
}

static struct error *add_event(struct table *table, uint32_t event, const struct row *rows,
			       size_t count, size_t shown)
{
	choose_figures(table, event);
	measure(table, rows, shown);
	if (table->has_headings) {
		add_event_heading(table->out, table->summary, event);
		add_line(table, NULL);
	}
	for (size_t i = 0; i < shown; i++) {
		add_line(table, &rows[i]);
		TRY(output_drain(&table->summary->printer->output));
	}
	if (shown < count)
		buffer_printf(table->out, "# and %zu more, which a pipe or a file would get\n",
			      count - shown);
	return NULL;
}

static struct error *add_events(struct table *table)
{
	const struct summary *summary = table->summary;
	const char *title = summary->printer->options->summary.title;
	const row_list *rows = rank_rows(summary);
	size_t events = 0, written = 0, next = 0;

	for (uint32_t id = 1; id <= profile_event_count(summary->profile); id++)
		events += is_listed(summary->profile, id);
	if (title && table->has_headings) {
		buffer_add_string(table->out, "# ");
		add_escaped(table->out, SYNTAX_PLAIN, bytes_of_string(title));
		buffer_add_char(table->out, '\n');
	}
	if (table->has_headings)
		table->waits_lines = add_waits_table(table->out, summary, table->window.ws_col);
	if (!events && table->has_headings)
		add_empty_heading(table->out, summary);
	for (uint32_t id = 1; written < events; id++) {
		size_t first = next;

		while (next < rows->count && rows->items[next].event == id)
			next++;
		if (!is_listed(summary->profile, id))
			continue;
		if (written++)
			buffer_add_char(table->out, '\n');
		TRY(add_event(table, id, next > first ? &rows->items[first] : NULL, next - first,
			      MIN(next - first, rows_per_event(table, events))));
	}
	return NULL;
}

/*
 * A line that is too long ends after a whole word, as a part of a number would be another number.
 */
static void add_fitted_line(struct buffer *out, struct bytes line, size_t width)
{
	if (text_width(line) <= width) {
		buffer_add_bytes(out, line);
		return;
	}
	size_t size = fitting_size(line, width - MIN(width, strlen("..")), false);

	while (size && line.data[size - 1] != ' ')
		size--;
	buffer_add(out, line.data, size);
	buffer_add_string(out, "..");
}

/*
 * Draws the text over the last one. Each line is erased just before it is drawn, which avoids
 * flicker, and wrapping is off meanwhile. The terminal is left in no mode that would need undoing.
 */
static void redraw(struct buffer *out, struct buffer *text, struct winsize window)
{
	char *rest = buffer_string(text);

	buffer_add_string(out, "\033[?7l\033[H");
	for (size_t line = 1; line < window.ws_row && rest && *rest; line++) {
		buffer_add_string(out, "\033[K");
		add_fitted_line(out, bytes_of_string(strsep(&rest, "\n")), window.ws_col);
		buffer_add_char(out, '\n');
	}
	buffer_add_string(out, "\033[J\033[?7h");
}

static struct error *write_report(const struct summary *summary)
{
	const struct print_options *options = summary->printer->options;
	struct output *output = &summary->printer->output;
	bool is_top = output->is_terminal && options->summary.span;
	AUTO(buffer_release) struct buffer screen = {};
	AUTO(table_release)
	struct table table = {
		.summary = summary,
		.out = is_top ? &screen : &output->buffer,
		.has_headings = !options->no_column_names,
	};

	if (output->is_terminal && (ioctl(output->fd, TIOCGWINSZ, &table.window) ||
				    !table.window.ws_col || !table.window.ws_row))
		table.window = (struct winsize){ .ws_row = 24, .ws_col = 80 };
	if (!summary->is_first && !is_top)
		buffer_add_char(table.out, '\n');
	TRY(add_events(&table));
	if (is_top)
		redraw(&output->buffer, &screen, table.window);
	return NULL;
}

const struct summary_format report_summary = {
	.features = TAKES_SORT | TAKES_BASELINE | TAKES_TITLE,
	.has_rows = true,
	.lists_waits = true,
	.syntax = SYNTAX_PLAIN,
	.write = write_report,
};
