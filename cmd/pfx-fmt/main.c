#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "printer.h"
#include "tool/tool.h"

static const char summary[] =
	"Prints samples: as perf script does, as a table, or summed up as a flame graph or a profile.\n"
	"It never opens a binary, so put pfx-symbolize before it.\n";

static const char examples[] =
	"  pfx-symbolize perf.data | pfx-fmt\n"
	"  pfx-symbolize perf.data | pfx-fmt --format flamegraph > cpu.svg\n"
	"  pfx-record -e sched:sched_switch ./app | pfx-fmt --format csv -F time,trace.next_comm\n"
	"  pfx-symbolize perf.data | pfx-fmt -s stackcollapse.py\n";

struct arguments {
	const struct format *format;
	struct print_options print;
	string_vec *inputs;
};

static void arguments_release(struct arguments *arguments)
{
	fields_release(&arguments->print.fields);
	string_vec_release(&arguments->print.stop_symbols);
	string_vec_release(&arguments->print.skipped_symbols);
	vec_release(&arguments->print.script_arguments);
}

static struct error *choose_format(void *target, const char *name)
{
	static const struct format *const formats[] = { &text_format,	&csv_format,
							&tsv_format,	&jsonl_format,
							&folded_format, &flamegraph_format,
							&pprof_format };

	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		if (!strcmp(name, formats[i]->name)) {
			*(const struct format **)target = formats[i];
			return NULL;
		}
	}
	return error_usage("unknown format '%s': the formats are text, csv, tsv, jsonl, folded, "
			   "flamegraph and pprof",
			   name);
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

static struct error *settle(struct arguments *arguments)
{
	struct print_options *print = &arguments->print;

	if (!!print->script + !!print->starter_language + !!arguments->format > 1)
		return error_usage("choose one of --format, -s and --gen-script");
	if (print->relative_time && print->delta_time)
		return error_usage("choose one of --reltime and --deltatime");
	if (print->indent > 1000)
		return error_usage("--indent: %u is more than the limit of 1000", print->indent);
	arguments->format = print->script	      ? &script_format
			    : print->starter_language ? &starter_format
						      : arguments->format ?: &text_format;
	if (arguments->format != &text_format && !print->script &&
	    memchr(print->shows, true, sizeof(print->shows)))
		return error_usage("the --show options are for text and scripts");
	return NULL;
}

static struct error *parse(struct tool *tool, struct arguments *arguments, int argc, char **argv)
{
	struct print_options *print = &arguments->print;
	const struct option_def options[] = {
		OPTION_HEADING("What to write"),
		OPTION_CALL(0, "format", "NAME", choose_format, &arguments->format,
			    "text, csv, tsv, jsonl, folded, flamegraph or pprof"),
		OPTION_CALL('F', "fields", "LIST", fields_parse, &print->fields,
			    "the fields: a,b,c or +a,-b, after an optional TYPE:"),
		OPTION_STRING('s', "script", "SCRIPT", &print->script,
			      "run a Python or Perl script for perf script -s"),
		OPTION_STRING('g', "gen-script", "LANGUAGE", &print->starter_language,
			      "write a starter script: python or perl"),
		OPTION_SET(0, "no-header", &print->no_column_names,
			   "leave out a table's row of names"),
		OPTION_HEADING("Times"),
		OPTION_SET(0, "ns", &print->nanoseconds, "nine decimals in text"),
		OPTION_SET(0, "reltime", &print->relative_time, "count from the first line"),
		OPTION_SET(0, "deltatime", &print->delta_time, "count from the line before"),
		OPTION_HEADING("Call chains"),
		OPTION_SET('G', "hide-call-graph", &print->hides_chains, "leave them out"),
		OPTION_U32(0, "max-stack", "N", &print->max_stack, "end them after N frames"),
		OPTION_LIST(0, "stop-bt", "NAMES", &print->stop_symbols,
			    "end them at these functions"),
		OPTION_LIST(0, "skip-symbols", "GLOBS", &print->skipped_symbols,
			    "leave out these functions"),
		OPTION_SET(0, "oneline", &print->one_line, "keep each sample on one line"),
		OPTION_SET(0, "arrows", &print->arrows, "put <- between frames"),
		OPTION_U32(0, "indent", "N", &print->indent, "put N spaces before each frame"),
		OPTION_SET(0, "unknown-as-addr", &print->unknown_as_address,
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
	return settle(arguments);
}

struct printing {
	struct printer printer;
	const struct format *format;
	void *state;
};

/*
 * A filter may print binary data on purpose, but a stream from elsewhere must not drive a terminal.
 */
static void print_filter_text(struct printing *stage, struct bytes text)
{
	struct output *output = &stage->printer.output;
	AUTO(buffer_release) struct buffer aside = {};
	struct buffer *out = stage->format->prints_text_items ? &output->buffer : &aside;

	if (out == &aside ? isatty(STDERR_FILENO) : output->is_terminal)
		text_add_lines(out, text);
	else
		buffer_add_bytes(out, text);
	if (aside.size)
		fwrite(aside.data, 1, aside.size, stderr);
}

static struct error *take_other(struct printing *stage, const struct item *item)
{
	if (item->kind == ITEM_TEXT)
		print_filter_text(stage, item->text);
	else if (stage->format->other)
		TRY(stage->format->other(stage->state, item));
	printer_take(&stage->printer, item);
	return item->kind == ITEM_IDLE ? output_flush(&stage->printer.output) : NULL;
}

static struct error *take(void *context, struct item *item)
{
	struct printing *stage = context;

	TRY(LIKELY(item->kind == ITEM_SAMPLE) ? stage->format->sample(stage->state, item->sample)
					      : take_other(stage, item));
	return output_drain(&stage->printer.output);
}

static struct error *print(struct tool *tool, struct source *source, struct printing *stage)
{
	const struct format *format = stage->format;

	if (format->start)
		TRY(format->start(stage->state));
	struct error *error =
		tool_pump(tool, source, (struct stage){ .take = take, .state = stage });

	/* Damage costs only what follows it, but an input that is no recording gives no result. */
	if (!format->finish || (error && !source->format && format != &script_format))
		return error;
	return error_first(error, format->finish(stage->state, error ? error->message : NULL));
}

static struct error *run(struct tool *tool, const struct arguments *arguments)
{
	const struct format *format = arguments->format;
	AUTO(source_close) struct source source;
	struct printing stage = { { &arguments->print, &source.machine, &source.machine.catalog,
				    &tool->report },
				  format };

	TRY(tool_open_only_input(tool, &source));
	TRY(tool_open_output(tool, &stage.printer.output, format->output_flags));
	source.is_last_stage = true;
	source.has_no_use_for_mappings = true;
	stage.state = xcalloc(1, format->size);
	*(struct printer **)stage.state = &stage.printer;

	struct error *error = print(tool, &source, &stage);

	if (format->release)
		format->release(stage.state);
	free(stage.state);
	printer_release(&stage.printer);
	return error_first(error, output_close(&stage.printer.output));
}

int main(int argc, char **argv)
{
	AUTO(arguments_release) struct arguments arguments = { .print.max_stack = FRAMES_MAX };
	struct tool tool;

	tool_init(&tool, "pfx-fmt");
	return tool_finish(&tool, parse(&tool, &arguments, argc, argv) ?: run(&tool, &arguments));
}
