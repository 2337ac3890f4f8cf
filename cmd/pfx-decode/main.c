#include "describe.h"
#include "merge.h"

static const char summary[] =
	"Puts a recording in time order, follows its processes, and writes a sample stream.\n"
	"Several inputs are merged by the wall clock. It can also describe an input.\n";

static const char examples[] =
	"  pfx-decode perf.data | pfx-filter --comms app | pfx-symbolize | pfx-fmt\n"
	"  pfx-decode a.pfx b.pfx | pfx-symbolize | pfx-fmt --format csv\n"
	"  pfx-decode --evlist -v perf.data\n";

static struct error *parse(struct tool *tool, struct describe_options *wanted, int argc,
			   char **argv)
{
	const struct option_def options[] = {
		OPTION_HEADING("In place of samples"),
		OPTION_SET(0, "header", &wanted->header, "the recording's header"),
		OPTION_SET(0, "evlist", &wanted->events, "its events"),
		OPTION_SET('v', "verbose", &wanted->verbose, "  with all their attributes"),
		OPTION_SET('F', "freq", &wanted->frequency, "  with their rates"),
		OPTION_SET('g', "group", &wanted->groups, "  in their groups"),
		OPTION_SET(0, "trace-fields", &wanted->trace_fields,
			   "  with the fields of tracepoints"),
		OPTION_SET(0, "stats", &wanted->statistics, "the number of records of each type"),
		OPTION_SET(0, "buildids", &wanted->build_ids, "the build ids of its binaries"),
		OPTION_SET(0, "dump", &wanted->dump, "each record, in the order of the input"),
		OPTION_HEADING("Input and output"),
		TOOL_OPTIONS(tool),
		TOOL_COMPRESS_OPTION(tool),
		{},
	};
	const struct command_line line = {
		.usage = "[OPTION]... [FILE]...",
		.summary = summary,
		.examples = examples,
		.options = options,
	};

	TRY(tool_parse(tool, line, argc, argv));
	if (!wanted->events &&
	    (wanted->verbose || wanted->frequency || wanted->groups || wanted->trace_fields))
		return error_usage("-v, -F, -g and --trace-fields go with --evlist");
	return NULL;
}

/* The first input is opened before the output, so that the output cannot destroy it. */
static struct error *describe_one(struct tool *tool, size_t index,
				  const struct describe_options *wanted, struct output *output)
{
	AUTO(source_close_at) struct source *source = NULL;

	TRY(tool_open_input(tool, index, &source));
	if (!index)
		TRY(tool_open_output(tool, output,
				     tool->compresses ? OUTPUT_BINARY | OUTPUT_COMPRESS : 0));
	if (tool->inputs.count > 1)
		buffer_printf(&output->buffer, "%s==> %s <==\n", index ? "\n" : "",
			      source_input(source)->name);
	return describe_input(tool, source, wanted, output);
}

static struct error *describe(struct tool *tool, const struct describe_options *wanted)
{
	struct error *error = NULL;
	struct output output = { .fd = -1 };

	for (size_t i = 0; !error && i < MAX(tool->inputs.count, 1); i++)
		error = describe_one(tool, i, wanted, &output);
	return error_first(error, output_close(&output));
}

static struct error *decode(struct tool *tool)
{
	AUTO(source_close_at) struct source *source = NULL;
	struct stream_output stream;

	TRY(tool_open_only_input(tool, &source));
	TRY(tool_open_stream(tool, &stream));
	source_ignore_mappings(source);
	struct stage writer = stream_writer_stage(stream.writer, &source_machine(source)->catalog);

	return tool_close_stream(tool, &stream, tool_pump(tool, source, writer));
}

static struct error *run(struct tool *tool, const struct describe_options *wanted)
{
	if (wanted->header || wanted->events || wanted->statistics || wanted->build_ids ||
	    wanted->dump)
		return describe(tool, wanted);
	return tool->inputs.count > 1 ? merge_inputs(tool) : decode(tool);
}

int main(int argc, char **argv)
{
	struct describe_options wanted = {};
	struct tool tool;

	tool_init(&tool, "pfx-decode");
	return tool_finish(&tool, parse(&tool, &wanted, argc, argv) ?: run(&tool, &wanted));
}
