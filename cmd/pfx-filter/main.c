#include "base/cpu_list.h"
#include "filter_stage.h"
#include "listing.h"

static const char summary[] =
	"Keeps the samples that the filters and selections pick. A filter is a library written for\n"
	"perf script --dlfilter. Reads a recording or a sample stream, and writes a sample stream.\n";

static const char examples[] =
	"  pfx-filter -i perf.data chain-contains.so --dlarg malloc | pfx-symbolize | pfx-fmt\n"
	"  pfx-filter -i perf.data --comms app --time 12.5,13 | pfx-symbolize | pfx-fmt\n"
	"  pfx-filter -i perf.data -e raw_syscalls:sys_exit --filter 'ret < 0' | pfx-fmt\n"
	"  pfx-record -e 'raw_syscalls:*' ./app | pfx-filter --min-duration 10ms | pfx-fmt\n";

struct arguments {
	struct filter_stage_options stage;
	bool lists, is_verbose;
};

static void arguments_release(struct arguments *arguments)
{
	vec_each(plugin, &arguments->stage.plugins)
		vec_release(&plugin->arguments);
	vec_release(&arguments->stage.plugins);
	selection_options_release(&arguments->stage.selection);
	search_options_release(&arguments->stage.search);
}

static struct error *add_filter(void *target, const char *name)
{
	vec_add(&((struct filter_stage_options *)target)->plugins)->name = name;
	return NULL;
}

static struct error *add_argument(void *target, const char *value)
{
	struct filter_stage_options *stage = target;

	if (!stage->plugins.count)
		return error_usage("it goes after the filter that it is for");
	vec_push(&vec_last(&stage->plugins).arguments, (char *)value);
	return NULL;
}

static struct error *parse(struct tool *tool, struct arguments *arguments, int argc, char **argv)
{
	struct filter_stage_options *stage = &arguments->stage;
	struct selection_options *selection = &stage->selection;
	const struct option_def options[] = {
		OPTION_HEADING("Filters"),
		OPTION_CALL(0, "dlfilter", "FILTER.so", add_filter, stage,
			    "the same as the operand"),
		OPTION_CALL(0, "dlarg", "ARG", add_argument, stage,
			    "an argument for the filter before it"),
		OPTION_SET(0, "list-dlfilters", &arguments->lists,
			   "list the filters that can be found by name"),
		OPTION_SET('v', "verbose", &arguments->is_verbose,
			   "  with their long descriptions"),
		OPTION_HEADING("Calls, which are paired before anything is filtered"),
		OPTION_SET(0, "durations", &stage->durations.is_on,
			   "join each entry and its exit into one sample"),
		OPTION_CALL(0, "min-duration", "TIME", durations_parse_minimum, &stage->durations,
			    "  and keep those of at least TIME: 10ms"),
		OPTION_HEADING("Selections"),
		OPTION_LIST('c', "comms", "NAMES", &selection->comms, "threads of these names"),
		OPTION_CALL(0, "pid", "PIDS", option_ids, &selection->pids, "these processes"),
		OPTION_CALL(0, "tid", "TIDS", option_ids, &selection->tids, "these threads"),
		OPTION_CALL('C', "cpu", "CPUS", cpu_list_parse, &selection->cpus,
			    "these CPUs: 0-3,8"),
		OPTION_CALL(0, "time", "START,STOP", selection_add_times, selection,
			    "this time, in seconds"),
		OPTION_LIST(0, "dsos", "NAMES", &selection->modules, "samples in these modules"),
		OPTION_LIST('S', "symbols", "NAMES", &selection->symbols,
			    "samples in these functions"),
		OPTION_CALL('e', "event", "GLOBS", selection_add_events, selection, "these events"),
		OPTION_CALL(0, "filter", "EXPR", selection_add_filter, selection,
			    "  whose fields pass this test"),
		OPTION_HEADING("Names that the stream lacks, and where to look for them"),
		SEARCH_OPTIONS(&stage->search),
		OPTION_HEADING("Input and output"),
		TOOL_OPTIONS(tool),
		TOOL_COMPRESS_OPTION(tool),
		{},
	};
	const struct command_line line = {
		.usage = "[FILTER.so [--dlarg ARG]...]... [OPTION]...",
		.summary = summary,
		.examples = examples,
		.options = options,
		.operand = add_filter,
		.operand_target = stage,
	};

	TRY(tool_parse(tool, line, argc, argv));
	vec_each(plugin, &stage->plugins) {
		AUTO_FREE char *path = plugin_find(plugin->name);

		tool_add_read_file(tool, path);
	}
	tool_add_read_file(tool, stage->search.kallsyms);
	tool_add_read_file(tool, stage->search.vmlinux);
	return search_options_check(&stage->search);
}

static struct error *list(struct tool *tool, bool is_verbose)
{
	struct output output;

	TRY(tool_open_output(tool, &output, 0));
	list_filters(is_verbose, &output.buffer);
	return output_close(&output);
}

static struct error *run(struct tool *tool, struct arguments *arguments)
{
	if (arguments->lists)
		return list(tool, arguments->is_verbose);
	AUTO(source_close_at) struct source *source = NULL;
	struct stream_output stream;

	TRY(tool_open_only_input(tool, &source));
	TRY(tool_open_stream(tool, &stream));
	return filter_stage_run(
		tool, &arguments->stage, source,
		stream_writer_stage(stream.writer, &source_machine(source)->catalog), &stream);
}

int main(int argc, char **argv)
{
	AUTO(arguments_release) struct arguments arguments = {};
	struct tool tool;

	tool_init(&tool, "pfx-filter");
	return tool_finish(&tool, parse(&tool, &arguments, argc, argv) ?: run(&tool, &arguments));
}
