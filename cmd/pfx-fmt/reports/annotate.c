/*
 * --format annotate: the source of the hottest functions, with each line's share. The profile has
 * a row for each function and line. An inlined function is a function of its own, and also counts
 * in the total of the line that calls it.
 */
#include <sys/stat.h>

#include "figures.h"
#include "source_file.h"

enum {
	FUNCTIONS_MAX = 20, /* for each event */
	CONTEXT_LINES = 2,  /* around each line that has samples */
	SHARE_WIDTH = 9,
};

#define COLDEST_SHARE 0.01 /* of a function that is shown, unless it is the hottest */

/* Neighbouring rows: those of one function, or those of one of its files. */
struct group {
	const struct row *rows;
	size_t count;
	uint64_t self, held; /* the sums of the rows' fields */
};

typedef VEC(struct group) group_list;

struct annotation {
	const struct summary *summary;
	const struct frame_table *frames;
	struct buffer *out;
	uint64_t whole; /* the weight of the event that is being written */
};

static const struct profile_frame *frame_of(const struct annotation *annotation,
					    const struct row *row)
{
	return frame_table_get(annotation->frames, row->frame);
}

/* Rows are sorted by these. The first three tell functions apart, and the first four files. */
enum { FUNCTION_KEYS = 3, FILE_KEYS = 4, ALL_KEYS = 5 };

static int compare_keys(const struct annotation *annotation, const struct row *x,
			const struct row *y, size_t count)
{
	const struct profile_frame *a = frame_of(annotation, x), *b = frame_of(annotation, y);
	const int orders[ALL_KEYS] = { COMPARE(x->event, y->event), COMPARE(a->name, b->name),
				       COMPARE(a->path, b->path), COMPARE(a->file, b->file),
				       COMPARE(a->line, b->line) };

	for (size_t i = 0; i < count; i++)
		if (orders[i])
			return orders[i];
	return 0;
}

static int compare_rows(const void *a, const void *b, void *annotation)
{
	return compare_keys(annotation, a, b, ALL_KEYS);
}

/* A function is hot if its own lines are, or the code that was inlined into it. */
static uint64_t heat_of(const struct group *group)
{
	return MAX(group->self, group->held);
}

static int compare_groups(const void *a, const void *b)
{
	const struct group *x = a, *y = b;

	return COMPARE(x->rows->event, y->rows->event)
		       ?: COMPARE(heat_of(y), heat_of(x))
				  ?: COMPARE(y->held, x->held) ?: COMPARE(x->rows, y->rows);
}

/* Splits sorted rows where their first `keys` keys change, and puts the hottest groups first. */
static void split(const struct annotation *annotation, const struct row *rows, size_t count,
		  size_t keys, group_list *groups)
{
	for (size_t i = 0; i < count; i++) {
		if (!i || compare_keys(annotation, &rows[i - 1], &rows[i], keys))
			vec_push(groups, (struct group){ .rows = &rows[i] });
		struct group *group = &vec_last(groups);

		group->count++;
		group->self += rows[i].sums.self;
		group->held += rows[i].held;
	}
	vec_sort(groups, compare_groups);
}

static void add_text(const struct annotation *annotation, uint32_t text)
{
	add_escaped(annotation->out, SYNTAX_PLAIN,
		    bytes_of_string(frame_table_text(annotation->frames, text)));
}

static void add_share_column(const struct annotation *annotation, uint64_t weight)
{
	AUTO(buffer_release) struct buffer share = {};

	if (weight)
		add_share(&share, weight, annotation->whole);
	buffer_printf(annotation->out, "%*s", SHARE_WIDTH, buffer_string(&share));
}

static void add_line(const struct annotation *annotation, const struct source_file *file,
		     size_t number, struct row_sums sums)
{
	add_share_column(annotation, sums.self);
	add_share_column(annotation, sums.total);
	buffer_printf(annotation->out, "%7zu", number);
	if (number && number <= file->lines.count && file->lines.items[number - 1].size) {
		buffer_add_string(annotation->out, "  ");
		source_file_add_line(file, number, annotation->out);
	}
	buffer_add_char(annotation->out, '\n');
}

/* Adds the lines that have samples, and those around them. */
static void add_lines(const struct annotation *annotation, const struct group *group,
		      const struct source_file *file)
{
	size_t next = 1; /* the first line that has not been passed */

	for (size_t i = 0; i < group->count; i++) {
		size_t line = frame_of(annotation, &group->rows[i])->line;
		size_t following = i + 1 < group->count
					   ? frame_of(annotation, &group->rows[i + 1])->line
					   : SIZE_MAX;
		size_t from = MAX(next, line - MIN(line, CONTEXT_LINES));

		if (from > next && i && file->lines.count)
			buffer_printf(annotation->out, "%*s\n", 2 * SHARE_WIDTH + 7, "...");
		for (; from < line && from <= file->lines.count; from++)
			add_line(annotation, file, from, (struct row_sums){});
		add_line(annotation, file, line, group->rows[i].sums);
		/* Line 0 is code that the compiler gave no line, and has no neighbours. */
		for (next = line + 1; line && next <= line + CONTEXT_LINES && next < following &&
				      next <= file->lines.count;
		     next++)
			add_line(annotation, file, next, (struct row_sums){});
	}
}

/* The earliest time on the wall clock by which the binary is known to have been built. */
static uint64_t built_by(const struct annotation *annotation, const struct profile_frame *frame)
{
	const struct summary *summary = annotation->summary;
	const struct catalog *catalog = summary->printer->catalog;
	uint64_t time = UINT64_MAX;
	struct stat status;

	if (summary->has_wall_clock && summary->start)
		time = summary->start + summary->wall_offset;
	for (uint32_t id = 1; id < catalog_host_end(catalog); id++)
		time = MIN(time, catalog_host(catalog, id)->ended_by ?: UINT64_MAX);
	if (!stat(frame_table_text(annotation->frames, frame->path), &status))
		time = MIN(time, timespec_ns(status.st_mtim));
	return time;
}

static void add_file(const struct annotation *annotation, const struct group *group)
{
	const struct profile_frame *last = frame_of(annotation, &group->rows[group->count - 1]);
	AUTO(source_file_release) struct source_file file = {};
	struct buffer *out = annotation->out;

	if (!last->file) {
		buffer_add_string(out, "# no source lines, for lack of debug information\n");
		return;
	}
	struct error *error =
		source_file_read(&file, frame_table_text(annotation->frames, last->file));

	buffer_add_string(out, "# ");
	add_text(annotation, last->file);
	if (error)
		buffer_printf(out, ": %s", error->message);
	else if (last->line > file.lines.count || file.modified > built_by(annotation, last))
		buffer_add_string(out, ": it has changed since the program was built, so its "
				       "lines may not match");
	error_destroy(error);
	buffer_printf(out, "\n#%*s%*s%7s\n", SHARE_WIDTH - 1, "self", SHARE_WIDTH, "total", "line");
	add_lines(annotation, group, &file);
}

static void add_function(const struct annotation *annotation, const struct group *function)
{
	const struct profile_frame *frame = frame_of(annotation, function->rows);
	struct buffer *out = annotation->out;
	AUTO_VEC group_list files = {};

	buffer_add_string(out, "\n# ");
	add_text(annotation, frame->name);
	if (frame->module) {
		buffer_add_string(out, function->held ? " in " : ", inlined in ");
		add_text(annotation, frame->module);
	}
	buffer_add_string(out, ": ");
	add_share(out, function->self, annotation->whole);
	if (function->held > function->self) {
		buffer_add_string(out, ", and ");
		add_share(out, function->held, annotation->whole);
		buffer_add_string(out, " with the functions that were inlined into it");
	}
	buffer_add_char(out, '\n');
	split(annotation, function->rows, function->count, FILE_KEYS, &files);
	vec_each(file, &files)
		add_file(annotation, file);
}

static struct error *write_annotation(const struct summary *summary)
{
	struct output *output = &summary->printer->output;
	struct annotation annotation = { .summary = summary,
					 .frames = profile_frames(summary->profile),
					 .out = &output->buffer };
	row_list *rows = profile_rows(summary->profile);
	AUTO_VEC group_list functions = {};
	uint32_t event = 0;
	size_t shown = 0;

	if (!rows->count) {
		add_empty_heading(annotation.out, summary);
		return NULL;
	}
	qsort_r(rows->items, rows->count, sizeof(*rows->items), compare_rows, &annotation);
	split(&annotation, rows->items, rows->count, FUNCTION_KEYS, &functions);
	vec_each(function, &functions) {
		if (function->rows->event != event) {
			if (event || !summary->is_first)
				buffer_add_char(annotation.out, '\n');
			event = function->rows->event;
			annotation.whole = profile_event(summary->profile, event)->sums[SUM_WEIGHT];
			add_event_heading(annotation.out, summary, event);
			shown = 0;
		}
		if (shown && (shown == FUNCTIONS_MAX ||
			      (double)heat_of(function) < COLDEST_SHARE * (double)annotation.whole))
			continue;
		add_function(&annotation, function);
		shown++;
		TRY(output_drain(output));
	}
	return NULL;
}

const struct summary_format annotate_summary = {
	.has_rows = true,
	.reads_sources = true,
	.detail = DETAIL_NAME | DETAIL_MODULE | DETAIL_PATH | DETAIL_LINE,
	.write = write_annotation,
};
