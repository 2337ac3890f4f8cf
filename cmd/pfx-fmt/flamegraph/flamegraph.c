/*
 * --format flamegraph: one SVG file that needs nothing else. It has a plain picture (picture.h) and
 * the whole call tree (tree.h). Where scripts run, a page (page.xml, page.js) takes the picture's
 * place, and draws as much of the tree as the view needs (chart.js).
 */
#include "base/embed.h"
#include "picture.h"
#include "tree.h"

EMBED_TEXT(flamegraph_style, "cmd/pfx-fmt/flamegraph/page.css");
EMBED_TEXT(flamegraph_page, "cmd/pfx-fmt/flamegraph/page.xml");
EMBED_TEXT(flamegraph_tree_script, "cmd/pfx-fmt/flamegraph/tree.js");
EMBED_TEXT(flamegraph_chart_script, "cmd/pfx-fmt/flamegraph/chart.js");
EMBED_TEXT(flamegraph_page_script, "cmd/pfx-fmt/flamegraph/page.js");

static struct error *write_graph(const struct summary *summary)
{
	struct buffer *out = &summary->printer->output.buffer;
	struct picture *picture = picture_create(summary);
	size_t height = picture_height(picture);

	buffer_printf(out,
		      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
		      "viewBox=\"0 0 %d %zu\">\n"
		      "<style><![CDATA[\n%s]]></style>\n",
		      PICTURE_WIDTH, height, PICTURE_WIDTH, height, flamegraph_style);
	picture_draw(picture, out);
	picture_destroy(picture);
	buffer_printf(out,
		      "<metadata><profile xmlns=\"urn:pfx:flamegraph\" has-baseline=\"%d\" "
		      "is-reversed=\"%d\">\n",
		      summary->has_baseline, summary->printer->options->summary.is_reversed);
	TRY(write_trees(summary));
	buffer_printf(out,
		      "</profile></metadata>\n%s<script><![CDATA[\n%s%s%s]]></script>\n</svg>\n",
		      flamegraph_page, flamegraph_tree_script, flamegraph_chart_script,
		      flamegraph_page_script);
	return NULL;
}

const struct summary_format flamegraph_summary = {
	.features = TAKES_BASELINE | TAKES_REVERSE | TAKES_TITLE,
	.is_document = true,
	.detail = DETAIL_NAME | DETAIL_KIND,
	.labels = LABEL_COMM,
	.write = write_graph,
};
