#include "base/text.h"
#include "formats.h"
#include "printing.h"
#include "summaries/summary.h"

static const char summary[] =
	"Prints samples as perf script does or as a table, or sums them up as a report, a flame\n"
	"graph or a profile. It never opens a binary, so put pfx-symbolize before it.\n";

static const char examples[] =
	"  pfx-symbolize perf.data | pfx-fmt\n"
	"  pfx-symbolize perf.data | pfx-fmt --format report\n"
	"  pfx-symbolize perf.data | pfx-fmt -o cpu.svg\n"
	"  pfx-record -a | pfx-symbolize | pfx-fmt --every 1\n"
	"  pfx-record -e sched:sched_switch ./app | pfx-fmt --format csv -F time,trace.next_comm\n"
	"  pfx-symbolize perf.data | pfx-fmt -s stackcollapse.py\n";

struct arguments {
	struct print_options print;
	string_vec *inputs;
	const struct named_format *named_format; /* of --format, or NULL */

	/* What the options come to. */
	const struct format *format;
	unsigned output_flags;
};

static void arguments_release(struct arguments *arguments)
{
	fields_release(&arguments->print.fields);
	fields_release(&arguments->print.summary.sort);
	string_vec_release(&arguments->print.summary.rows.focus);
	string_vec_release(&arguments->print.chains.stop_symbols);
	string_vec_release(&arguments->print.chains.skipped_symbols);
	vec_release(&arguments->print.script_arguments);
}

static struct error *parse_span(void *span, const char *text)
{
	if (!text_parse_seconds(text, span) || *(uint64_t *)span < NS_PER_MS)
		return error_usage("'%s' is not a number of seconds, from 0.001 on", text);
	return NULL;
}

static struct error *add_focus(struct row_options *rows, enum row_relation relation,
			       const char *globs)
{
	if (rows->relation != ROWS_ALL && rows->relation != relation)
		return error_usage("choose one of --callers and --callees");
	rows->relation = relation;
	return option_list(&rows->focus, globs);
}

static struct error *parse_callers(void *rows, const char *globs)
{
	return add_focus(rows, ROWS_CALLERS, globs);
}

static struct error *parse_callees(void *rows, const char *globs)
{
	return add_focus(rows, ROWS_CALLEES, globs);
}

/* An operand before -s is an input, and one after it is for the script. */
static struct error *add_operand(void *target, const char *word)
{
	struct arguments *arguments = target;
	struct print_options *print = &arguments->print;

	return option_strings(print->script ? &print->script_arguments : arguments->inputs, word);
}

static bool is_for_script(const void *target, bool is_operand)
{
	return ((const struct arguments *)target)->print.script;
}

static struct error *settle(struct tool *tool, struct arguments *arguments)
{
	struct print_options *print = &arguments->print;

	if (print->relative_time && print->delta_time)
		return error_usage("choose one of --reltime and --deltatime");
	if (print->indent > 1000)
		return error_usage("--indent: %u is more than the limit of 1000", print->indent);
	if (print->summary.baseline && is_standard_stream(print->summary.baseline) &&
	    (!tool->inputs.count || is_standard_stream(tool->inputs.items[0])))
		return error_usage("the input and the baseline cannot both be standard input");
	return formats_choose(arguments->named_format, tool->output_path, print, &arguments->format,
			      &arguments->output_flags);
}

static struct error *parse(struct tool *tool, struct arguments *arguments, int argc, char **argv)
{
	struct print_options *print = &arguments->print;
	const struct option_def options[] = {
		OPTION_HEADING("What to write"),
		OPTION_CALL(
			0, "format", "NAME", formats_parse, &arguments->named_format,
			"text, csv, tsv, jsonl, report, annotate, folded, flamegraph, pprof or firefox"),
		OPTION_CALL('F', "fields", "LIST", fields_parse, &print->fields,
			    "the fields: a,b,c or +a,-b, after an optional TYPE:"),
		OPTION_STRING('s', "script", "SCRIPT", &print->script,
			      "run a Python or Perl script for perf script -s"),
		OPTION_STRING('g', "gen-script", "LANGUAGE", &print->starter_language,
			      "write a starter script: python or perl"),
		OPTION_SET(0, "no-header", &print->no_column_names,
			   "leave out a table's row of names, or a report's headings"),
		OPTION_HEADING("Summaries"),
		OPTION_CALL(0, "sort", "FIELDS", fields_parse, &print->summary.sort,
			    "the keys of a report's rows (default: sym,dso)"),
		OPTION_CALL(0, "callers", "GLOBS", parse_callers, &print->summary.rows,
			    "rows for the direct callers of these functions"),
		OPTION_CALL(0, "callees", "GLOBS", parse_callees, &print->summary.rows,
			    "rows for the functions that these call"),
		OPTION_CALL(0, "weight", "NAME", weight_parse, &print->summary.weight,
			    "what to add up: count, period, duration or trace.NAME"),
		OPTION_STRING(0, "baseline", "FILE", &print->summary.baseline,
			      "compare with this symbolized stream"),
		OPTION_CALL(0, "every", "SECONDS", parse_span, &print->summary.span,
			    "a summary for each span; -o takes strftime patterns"),
		OPTION_SET(0, "reverse", &print->summary.is_reversed, "start stacks at the leaf"),
		OPTION_STRING(0, "title", "TEXT", &print->summary.title, "the heading"),
		OPTION_HEADING("Times"),
		OPTION_SET(0, "ns", &print->nanoseconds, "nine decimals in text"),
		OPTION_SET(0, "reltime", &print->relative_time, "count from the first line"),
		OPTION_SET(0, "deltatime", &print->delta_time, "count from the line before"),
		OPTION_HEADING("Call chains"),
		OPTION_SET('G', "hide-call-graph", &print->chains.is_hidden, "leave them out"),
		OPTION_U32(0, "max-stack", "N", &print->chains.max_frames,
			   "end them after N frames"),
		OPTION_LIST(0, "stop-bt", "NAMES", &print->chains.stop_symbols,
			    "end them at these functions"),
		OPTION_LIST(0, "skip-symbols", "GLOBS", &print->chains.skipped_symbols,
			    "leave out these functions"),
		OPTION_SET(0, "oneline", &print->one_line, "keep each sample on one line"),
		OPTION_SET(0, "arrows", &print->arrows, "put <- between frames"),
		OPTION_U32(0, "indent", "N", &print->indent, "put N spaces before each frame"),
		OPTION_SET(0, "unknown-as-addr", &print->chains.unknown_as_address,
			   "print [0x...] for [unknown]"),
		OPTION_SET(0, "full-source-path", &print->full_paths,
			   "print source files with their directories"),
		OPTION_HEADING("More in text"),
		OPTION_SET(0, "header", &print->header, "the recording's header"),
		OPTION_SET(0, "show-task-events", &print->shows[SHOW_TASKS], "fork, exec and exit"),
		OPTION_SET(0, "show-mmap-events", &print->shows[SHOW_MAPS], "mappings"),
		OPTION_SET(0, "show-switch-events", &print->shows[SHOW_SWITCHES],
			   "context switches"),
		OPTION_SET(0, "show-lost-events", &print->shows[SHOW_LOSSES], "lost records"),
		OPTION_SET(0, "show-namespace-events", &print->shows[SHOW_NAMESPACES],
			   "namespaces"),
		OPTION_SET(0, "show-cgroup-events", &print->shows[SHOW_CGROUPS], "cgroups"),
		OPTION_HEADING("Input and output"),
		TOOL_OPTIONS(tool),
		{},
	};
	const struct command_line line = {
		.usage = "[OPTION]... [FILE]\n   or: pfx-fmt [OPTION]... [FILE] -s SCRIPT [ARG]...",
		.summary = summary,
		.examples = examples,
		.options = options,
		.operand = add_operand,
		.operand_target = arguments,
		.yields = is_for_script,
	};

	arguments->inputs = &tool->inputs;
	TRY(tool_parse(tool, line, argc, argv));
	return settle(tool, arguments);
}

/* A script is named as PATH or as LANGUAGE:PATH. */
static void add_script_file(struct tool *tool, const char *script)
{
	tool_add_read_file(tool, script);
	if (script && strchr(script, ':'))
		tool_add_read_file(tool, strchr(script, ':') + 1);
}

static struct error *run(struct tool *tool, const struct arguments *arguments)
{
	AUTO(source_close_at) struct source *source = NULL;
	struct printer printer;

	TRY(tool_open_only_input(tool, &source));
	add_script_file(tool, arguments->print.script);
	tool_add_read_file(tool, arguments->print.summary.baseline);
	source_ignore_mappings(source);
	printer_init(&printer, &arguments->print, tool, source_machine(source));
	if (!summary_opens_output(&arguments->print.summary, tool->output_path))
		TRY(tool_open_output(tool, &printer.output, arguments->output_flags));
	struct error *error = print_source(&printer, arguments->format, source);

	printer_release(&printer);
	return error_first(error, output_close(&printer.output));
}

int main(int argc, char **argv)
{
	AUTO(arguments_release)
	struct arguments arguments = { .print.chains.max_frames = FRAMES_MAX };
	struct tool tool;

	tool_init(&tool, "pfx-fmt");
	return tool_finish(&tool, parse(&tool, &arguments, argc, argv) ?: run(&tool, &arguments));
}
