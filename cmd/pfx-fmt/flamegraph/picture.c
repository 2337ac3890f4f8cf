#include "picture.h"

#include "../reports/figures.h"
#include "colours.h"
#include "labels.h"

/* Sizes are in pixels. */
enum {
	MARGIN = 10,
	TOP = 60,
	ROW_HEIGHT = 18,
	PADDING = 3,
	NARROWEST = 1,
	COLUMNS_MIN = 4, /* of a label */
	BOXES_MAX = 2000,
};

#define COLUMN_WIDTH 6.65 /* of a monospaced font of 11 pixels */

struct box {
	double x, width;
	uint64_t weight, baseline;
	uint32_t event, depth, frame; /* the root has the frame 0 */
};

struct picture {
	const struct summary *summary;
	VEC(struct box) boxes;
	size_t rows;
	bool is_whole; /* no box was left out */

	/*
	 * While they are laid out: the last stack's boxes. A box gets a callee's sums when that
	 * closes.
	 */
	VEC(struct box) open;
	double x;
};

static const struct profile_event *event_of(const struct picture *picture, uint32_t id)
{
	return profile_event(picture->summary->profile, id);
}

static inline void close_boxes(struct picture *picture, size_t kept)
{
	while (picture->open.count > kept) {
		struct box *box = &picture->open.items[--picture->open.count];

		box->width = picture->x - box->x;
		if (box->depth) {
			box[-1].weight += box->weight;
			box[-1].baseline += box->baseline;
		}
		if (box->width >= NARROWEST)
			vec_push(&picture->boxes, *box);
		else if (box->weight)
			picture->is_whole = false;
	}
}

/* Sorted stacks that share their first frames share those boxes. */
static void add_stack(struct picture *picture, const struct stack *stack, double event_width)
{
	struct ids frames = stack->frames;
	struct box box = { .x = picture->x, .event = stack->event };

	if (!picture->open.count || picture->open.items[0].event != stack->event) {
		close_boxes(picture, 0);
		vec_push(&picture->open, box);
	}
	while (box.depth < MIN(picture->open.count - 1, frames.count) &&
	       picture->open.items[box.depth + 1].frame == frames.items[box.depth])
		box.depth++;
	close_boxes(picture, box.depth + 1);
	while (box.depth < frames.count) {
		box.frame = frames.items[box.depth++];
		vec_push(&picture->open, box);
	}
	vec_last(&picture->open).weight = stack->sums[SUM_WEIGHT];
	vec_last(&picture->open).baseline = stack->sums[SUM_BASELINE];
	if (stack->sums[SUM_WEIGHT])
		picture->x += event_width * (double)stack->sums[SUM_WEIGHT] /
			      (double)event_of(picture, stack->event)->sums[SUM_WEIGHT];
}

static int widest_first(const void *a, const void *b)
{
	const struct box *x = a, *y = b;

	return COMPARE(y->width, x->width) ?: COMPARE(x->depth, y->depth) ?: COMPARE(x->x, y->x);
}

/* The events stand side by side, in equal widths. */
struct picture *picture_create(const struct summary *summary)
{
	struct picture *picture = xcalloc(1, sizeof(*picture));
	struct stacks *stacks = profile_stacks(summary->profile);
	unsigned events = 0;

	*picture = (struct picture){ .summary = summary, .is_whole = true, .x = MARGIN };
	for (uint32_t id = 1; id <= profile_event_count(summary->profile); id++)
		events += event_of(picture, id)->sums[SUM_WEIGHT] != 0;
	for (size_t i = 0; events && i < stacks_count(stacks); i++) {
		struct stack stack = stacks_get(stacks, i);

		add_stack(picture, &stack, (double)(PICTURE_WIDTH - 2 * MARGIN) / events);
	}
	close_boxes(picture, 0);
	vec_release(&picture->open);
	vec_sort(&picture->boxes, widest_first);
	picture->is_whole &= picture->boxes.count <= BOXES_MAX;
	picture->boxes.count = MIN(picture->boxes.count, BOXES_MAX);
	vec_each(box, &picture->boxes)
		picture->rows = MAX(picture->rows, box->depth + 1);
	return picture;
}

void picture_destroy(struct picture *picture)
{
	if (!picture)
		return;
	vec_release(&picture->boxes);
	free(picture);
}

size_t picture_height(const struct picture *picture)
{
	return TOP + picture->rows * ROW_HEIGHT + MARGIN;
}

/* " (user, 1.25s, 12.34%)" */
static void add_figures(const struct picture *picture, const struct box *box, struct buffer *out)
{
	const struct profile_event *event = event_of(picture, box->event);

	buffer_add_string(out, " (");
	if (box->frame)
		buffer_printf(out, "%s, ",
			      kind_word(profile_frames(picture->summary->profile), box->frame));
	add_weight(out, event, box->weight);
	if (!event->is_time) {
		buffer_add_char(out, ' ');
		add_escaped(out, SYNTAX_XML, bytes_of_string(event->unit));
	}
	buffer_add_string(out, ", ");
	add_share(out, box->weight, event->sums[SUM_WEIGHT]);
	if (picture->summary->has_baseline) {
		buffer_add_string(out, ", was ");
		add_weight(out, event, box->baseline);
	}
	buffer_add_char(out, ')');
}

static void add_box(const struct picture *picture, const struct box *box, struct buffer *out)
{
	const struct summary *summary = picture->summary;
	const struct frame_table *frames = profile_frames(summary->profile);
	const char *root = summary->shows_events ? event_of(picture, box->event)->name : "all";
	const char *name = box->frame ? frame_table_name(frames, box->frame) : root;
	size_t y = TOP + (picture->rows - 1 - box->depth) * ROW_HEIGHT;
	double columns = (box->width - 2 * PADDING) / COLUMN_WIDTH;

	buffer_add_string(out, "<g><title>");
	add_escaped(out, SYNTAX_XML, bytes_of_string(name));
	add_figures(picture, box, out);
	buffer_printf(
		out,
		"</title><rect x=\"%.1f\" y=\"%zu\" width=\"%.1f\" height=\"%d\" fill=\"#%06x\"/>",
		box->x, y, box->width - MIN(1, box->width / 4), ROW_HEIGHT - 1,
		summary->has_baseline ? change_colour(box->weight, box->baseline)
				      : frame_colour(frames, box->frame));
	if (columns >= COLUMNS_MIN) {
		buffer_printf(out, "<text x=\"%.1f\" y=\"%zu\">", box->x + PADDING, y + 12);
		add_label(out, name, frame_table_get(frames, box->frame)->kind != FRAME_LABEL,
			  (size_t)columns);
		buffer_add_string(out, "</text>");
	}
	buffer_add_string(out, "</g>\n");
}

static void add_heading(const struct picture *picture, struct buffer *out)
{
	const struct summary *summary = picture->summary;
	const struct summary_options *options = &summary->printer->options->summary;

	buffer_printf(out, "<text id=\"picture-heading\" x=\"%d\" y=\"26\">", MARGIN);
	add_escaped(out, SYNTAX_XML, bytes_of_string(options->title ?: "Flame graph"));
	if (!options->title && profile_event_count(summary->profile) == 1) {
		buffer_add_string(out, " of ");
		add_escaped(out, SYNTAX_XML, bytes_of_string(event_of(picture, 1)->name));
	}
	if (!options->title && options->is_reversed)
		buffer_add_string(out, ", reversed");
	if (!picture->boxes.count)
		buffer_add_string(out, ": no samples");
	else if (summary->failure)
		buffer_add_string(out, " (from an incomplete recording)");
	if (summary->lost)
		buffer_printf(out, " (%lu sample%s lost while recording)", summary->lost,
			      summary->lost == 1 ? "" : "s");
	buffer_add_string(out, "</text>\n");
}

static void add_legend(const struct picture *picture, struct buffer *out)
{
	AUTO_VEC legend_list legend = {};
	double x = MARGIN;

	list_legend(picture->summary, &legend);
	buffer_add_string(out, "<g id=\"picture-legend\">");
	vec_each(entry, &legend) {
		buffer_printf(
			out,
			"<g><rect x=\"%.0f\" y=\"38\" width=\"12\" height=\"12\" fill=\"#%06x\"/>"
			"<text x=\"%.0f\" y=\"48\">%s</text></g>",
			x, entry->colour, x + 17, entry->word);
		x += 32 + COLUMN_WIDTH * (double)strlen(entry->word);
	}
	buffer_add_string(out, "</g>\n");
	if (!picture->is_whole)
		buffer_printf(out,
			      "<text x=\"%d\" y=\"48\" text-anchor=\"end\">"
			      "Open this file in a browser to see the narrower frames.</text>\n",
			      PICTURE_WIDTH - MARGIN);
}

void picture_draw(const struct picture *picture, struct buffer *out)
{
	buffer_add_string(out,
			  "<g id=\"picture\" font-family=\"DejaVu Sans Mono, Menlo, monospace\" "
			  "font-size=\"11\" fill=\"#2b2622\">\n"
			  "<rect width=\"100%\" height=\"100%\" fill=\"#fdfcfa\"/>\n");
	add_heading(picture, out);
	add_legend(picture, out);
	vec_each(box, &picture->boxes)
		add_box(picture, box, out);
	buffer_add_string(out, "</g>\n");
}
