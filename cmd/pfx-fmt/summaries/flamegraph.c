/*
 * --format flamegraph: one SVG file that needs nothing else, and shows its graph without scripts.
 */
#include "../escape.h"
#include "base/embed.h"
#include "summary.h"

EMBED_TEXT(flamegraph_style, "cmd/pfx-fmt/summaries/flamegraph.css");
EMBED_TEXT(flamegraph_script, "cmd/pfx-fmt/summaries/flamegraph.js");

enum {
	ROW_HEIGHT = 18,
	TOP = 64,
	BOTTOM = 34,
	BOXES_MAX = 12000, /* the widest are kept: a browser opens this many at once */
};

#define NARROWEST 0.00002 /* of the whole width: a pixel, once zoomed in forty times */
#define NARROWEST_LABELLED 0.015
#define HIDDEN_WORTH_TELLING 0.01

struct box {
	double x, width;  /* as shares of the whole */
	double own_width; /* of the stack that ends in it */
	uint64_t weight;
	uint32_t depth, name; /* at depth 0, the name is an event's id */
	uint32_t event;
};

struct graph {
	const struct summary *summary;
	const struct frame_table *frames;
	struct stacks *stacks;
	VEC(struct box) boxes;
	size_t events; /* that have any weight */
	double hidden; /* the share of the stacks whose last box is not drawn */
};

static const struct profile_event *event_of(const struct graph *graph, uint32_t id)
{
	return profile_event(graph->summary->profile, id);
}

static double width_of(const struct graph *graph, const struct stack *stack)
{
	return (double)stack->sums[SUM_WEIGHT] /
	       (double)event_of(graph, stack->event)->sums[SUM_WEIGHT] / (double)graph->events;
}

/* At depth 0, a stack has its event. */
static uint32_t id_at(const struct stack *stack, size_t depth)
{
	return depth ? stack->frames.items[depth - 1] : stack->event;
}

/* A box that is still growing. */
struct open_box {
	uint32_t name;
	double x;
	uint64_t start;
	double own_width;
};

/* Sorted stacks that share their first names share those boxes. Each event gets an equal width. */
static void lay_out(struct graph *graph)
{
	AUTO_VEC VEC(struct open_box) open = {};
	size_t count = stacks_count(graph->stacks);
	uint64_t done = 0;
	double x = 0;

	for (size_t i = 0; i <= count; i++) {
		struct stack stack = i < count ? stacks_get(graph->stacks, i) : (struct stack){};
		size_t height = i < count ? 1 + stack.frames.count : 0, shared = 0;

		while (shared < MIN(open.count, height) &&
		       open.items[shared].name == id_at(&stack, shared))
			shared++;
		for (; open.count > shared; open.count--) {
			const struct open_box *box = &vec_last(&open);

			if (x - box->x >= NARROWEST)
				vec_push(&graph->boxes,
					 (struct box){ box->x, x - box->x, box->own_width,
						       done - box->start, open.count - 1, box->name,
						       open.items[0].name });
		}
		for (size_t depth = shared; depth < height; depth++)
			vec_push(&open, (struct open_box){ id_at(&stack, depth), x, done });
		if (open.count && stack.sums[SUM_WEIGHT]) {
			done += stack.sums[SUM_WEIGHT];
			vec_last(&open).own_width = width_of(graph, &stack);
			x += vec_last(&open).own_width;
		}
	}
}

static int widest_first(const void *a, const void *b)
{
	const struct box *x = a, *y = b;

	return COMPARE(y->width, x->width) ?: COMPARE(x->depth, y->depth) ?: COMPARE(x->x, y->x);
}

static void add_box(const struct graph *graph, const struct box *box, size_t rows,
		    struct buffer *out)
{
	static const char *const classes[] = { "label", "user", "kernel", "inlined", "jit" };
	const struct profile_event *event = event_of(graph, box->event);
	enum frame_kind kind =
		box->depth ? frame_table_get(graph->frames, box->name)->kind : FRAME_LABEL;
	struct bytes name = bytes_of_string(box->depth ? frame_table_name(graph->frames, box->name)
					    : graph->summary->shows_events ? event->name
									   : "all");

	buffer_printf(
		out,
		"<svg class=\"%s s%u\" x=\"%.4f%%\" y=\"%zu\" width=\"%.4f%%\" height=\"%d\"><title>",
		classes[kind], (unsigned)(hash_bytes(name) % 4), 100 * box->x,
		(rows - 1 - box->depth) * ROW_HEIGHT, 100 * box->width, ROW_HEIGHT);
	add_escaped(out, SYNTAX_XML, name);
	buffer_printf(out, " (%lu ", box->weight);
	add_escaped(out, SYNTAX_XML, bytes_of_string(event->unit));
	buffer_printf(out, ", %.2f%%)</title><rect width=\"100%%\" height=\"%d\"/>",
		      100 * (double)box->weight / (double)event->sums[SUM_WEIGHT], ROW_HEIGHT);
	if (box->width >= NARROWEST_LABELLED) {
		buffer_add_string(out, "<text x=\"4\" y=\"13\">");
		add_escaped(out, SYNTAX_XML, name);
		buffer_add_string(out, "</text>");
	}
	buffer_add_string(out, "</svg>\n");
}

static void add_heading(const struct graph *graph, size_t height, const char *failure,
			struct buffer *out)
{
	static const char *const kinds[][2] = { { "user", "user" },
						{ "inlined", "inlined" },
						{ "kernel", "kernel" },
						{ "jit", "JIT" } };
	const char *title = graph->summary->printer->options->summary.title;

	buffer_printf(out,
		      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"1200\" height=\"%zu\">\n"
		      "<style><![CDATA[\n%s]]></style>\n"
		      "<rect id=\"page\" width=\"100%%\" height=\"100%%\"/>\n"
		      "<g id=\"top\"><rect width=\"100%%\" height=\"%d\"/>\n"
		      "<text id=\"heading\" x=\"1%%\" y=\"26\">",
		      height, flamegraph_style, TOP);
	add_escaped(out, SYNTAX_XML, bytes_of_string(title ?: "Flame graph"));
	if (!title && profile_event_count(graph->summary->profile) == 1) {
		buffer_add_string(out, " of ");
		add_escaped(out, SYNTAX_XML, bytes_of_string(event_of(graph, 1)->name));
	}
	if (graph->hidden >= HIDDEN_WORTH_TELLING)
		buffer_printf(out, " (%.0f%% of the stacks end in frames too narrow to draw)",
			      100 * graph->hidden);
	buffer_printf(out, "%s</text>\n<svg x=\"1%%\" y=\"38\">",
		      !graph->events ? ": no samples"
		      : failure	     ? " (from an incomplete recording)"
				     : "");
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		buffer_printf(
			out,
			"<g class=\"%s s1\"><rect x=\"%zu\" width=\"12\" height=\"12\" rx=\"2\"/></g>"
			"<text x=\"%zu\" y=\"11\">%s</text>",
			kinds[i][0], 80 * i, 80 * i + 17, kinds[i][1]);
	buffer_printf(
		out,
		"</svg>\n<text id=\"search\" class=\"button\" x=\"99%%\" y=\"26\">Search</text>\n"
		"<text id=\"reset\" class=\"button hidden\" x=\"92%%\" y=\"26\">Reset zoom</text>\n"
		"<text id=\"matched\" x=\"99%%\" y=\"49\"></text></g>\n"
		"<g id=\"bottom\"><rect y=\"%zu\" width=\"100%%\" height=\"%d\"/>"
		"<text id=\"details\" x=\"1%%\" y=\"%zu\"></text></g>\n",
		height - BOTTOM, BOTTOM, height - 12);
}

/* A function that is called from many places can be hot, and yet have no box. Search finds it here.
 */
static void add_shares(const struct graph *graph, struct buffer *out)
{
	AUTO_VEC VEC(struct {
		double width;
		size_t last_stack; /* its index, plus one */
	}) names = {};

	for (size_t i = 0; i < stacks_count(graph->stacks); i++) {
		struct stack stack = stacks_get(graph->stacks, i);

		for (size_t depth = 0; stack.sums[SUM_WEIGHT] && depth < stack.frames.count;
		     depth++) {
			__auto_type name = vec_slot(&names, stack.frames.items[depth]);

			name->width += name->last_stack == i + 1 ? 0 : width_of(graph, &stack);
			name->last_stack = i + 1;
		}
	}
	buffer_add_string(out, "<metadata id=\"shares\">");
	for (size_t id = 0; id < names.count; id++) {
		if (names.items[id].width < 5 * NARROWEST)
			continue;
		buffer_printf(out, "%.2f ", 100 * names.items[id].width);
		add_escaped(out, SYNTAX_XML, bytes_of_string(frame_table_name(graph->frames, id)));
		buffer_add_char(out, '\n');
	}
	buffer_add_string(out, "</metadata>\n");
}

static struct error *draw(struct graph *graph, const char *failure, struct output *output)
{
	size_t rows = 0;

	vec_sort(&graph->boxes, widest_first);
	graph->boxes.count = MIN(graph->boxes.count, BOXES_MAX);
	graph->hidden = graph->events ? 1 : 0;
	vec_each(box, &graph->boxes) {
		rows = MAX(rows, box->depth + 1);
		graph->hidden -= box->own_width;
	}
	if (graph->hidden >= HIDDEN_WORTH_TELLING)
		report_notice(
			&graph->summary->printer->tool->report,
			"%.0f%% of the stacks end in frames too narrow to draw: the graph's search counts them, and --format folded or pprof has them all",
			100 * graph->hidden);
	add_heading(graph, TOP + rows * ROW_HEIGHT + BOTTOM, failure, &output->buffer);
	buffer_printf(&output->buffer, "<svg id=\"frames\" x=\"1%%\" y=\"%d\" width=\"98%%\">\n",
		      TOP);
	vec_each(box, &graph->boxes) {
		add_box(graph, box, rows, &output->buffer);
		TRY(output_drain(output));
	}
	buffer_add_string(&output->buffer, "</svg>\n");
	if (graph->hidden >= NARROWEST)
		add_shares(graph, &output->buffer);
	buffer_printf(&output->buffer, "<script><![CDATA[\n%s]]></script>\n</svg>\n",
		      flamegraph_script);
	return NULL;
}

static struct error *write_graph(const struct summary *summary)
{
	struct graph graph = { .summary = summary,
			       .frames = profile_frames(summary->profile),
			       .stacks = profile_stacks(summary->profile) };

	for (uint32_t id = 1; id <= profile_event_count(summary->profile); id++)
		graph.events += event_of(&graph, id)->sums[SUM_WEIGHT] != 0;
	lay_out(&graph);
	struct error *error = draw(&graph, summary->failure, &summary->printer->output);

	vec_release(&graph.boxes);
	return error;
}

const struct summary_format flamegraph_summary = {
	.features = TAKES_BASELINE | TAKES_REVERSE | TAKES_TITLE,
	.is_document = true,
	.detail = DETAIL_NAME | DETAIL_KIND,
	.labels = LABEL_COMM,
	.write = write_graph,
};
