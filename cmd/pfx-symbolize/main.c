#include <unistd.h>

#include "symbolize/naming.h"
#include "symbolize/unwinding.h"
#include "tool/tool.h"

static const char summary[] =
	"Adds to each address its module, symbol and, if asked, inlined functions and source line.\n"
	"Unwinds stack dumps. Reads a recording or a sample stream, and writes a sample stream.\n";

static const char examples[] =
	"  pfx-symbolize perf.data | pfx-fmt\n"
	"  pfx-record --call-graph dwarf ./app | pfx-symbolize --srcline | pfx-fmt\n"
	"  pfx-symbolize --debug-dir builds/ from-prod.pfx | pfx-fmt --format folded\n";

struct arguments {
	struct search_options search;
	struct unwinding_options unwinding;
	struct naming_options naming;
};

static void arguments_release(struct arguments *arguments)
{
	search_options_release(&arguments->search);
}

static struct error *want_inlines(void *target, const char *value)
{
	*(enum inline_choice *)target = INLINE_ALWAYS;
	return NULL;
}

static struct error *want_no_inlines(void *target, const char *value)
{
	*(enum inline_choice *)target = INLINE_NEVER;
	return NULL;
}

static struct error *parse(struct tool *tool, struct arguments *arguments, int argc, char **argv)
{
	struct naming_options *wanted = &arguments->naming;
	const struct option_def options[] = {
		OPTION_HEADING("What to add"),
		OPTION_CALL(0, "inline", NULL, want_inlines, &wanted->inlines,
			    "inlined functions (the default for unwound stacks)"),
		OPTION_CALL(0, "no-inline", NULL, want_no_inlines, &wanted->inlines,
			    "no inlined functions"),
		OPTION_SET(0, "srcline", &wanted->lines, "source files and lines"),
		OPTION_U32(0, "max-stack", "N", &arguments->unwinding.max_stack,
			   "truncate call chains after N frames"),
		OPTION_SET(0, "keep-stacks", &arguments->unwinding.keeps_stacks,
			   "pass stack dumps on, though they can hold secrets"),
		OPTION_HEADING("Names, and where to look for them"),
		SEARCH_OPTIONS(&arguments->search),
		OPTION_HEADING("Input and output"),
		TOOL_OPTIONS(tool),
		TOOL_COMPRESS_OPTION(tool),
		{},
	};
	const struct command_line line = {
		.usage = "[OPTION]... [FILE]",
		.summary = summary,
		.examples = examples,
		.options = options,
	};

	TRY(tool_parse(tool, line, argc, argv));
	tool_add_read_file(tool, arguments->search.kallsyms);
	tool_add_read_file(tool, arguments->search.vmlinux);
	return search_options_check(&arguments->search);
}

static struct error *run(struct tool *tool, const struct arguments *arguments)
{
	AUTO(source_close_at) struct source *source = NULL;
	struct stream_output stream;

	TRY(tool_open_only_input(tool, &source));
	TRY(tool_open_stream(tool, &stream));
	struct machine *machine = source_machine(source);
	struct resolver *resolver = resolver_create(machine, &arguments->search, &tool->report);
	struct stage writer = stream_writer_stage(stream.writer, &machine->catalog);
	struct naming *naming = naming_create(machine, resolver, arguments->naming, writer);
	struct unwinding *unwinding = unwinding_create(machine, source_input(source), resolver,
						       arguments->unwinding, naming_stage(naming));
	struct error *error = tool_pump(tool, source, unwinding_stage(unwinding));

	error = tool_close_stream(tool, &stream, error);
	if (!error_is_done(error)) {
		naming_report(naming, &tool->report);
		unwinding_report(unwinding, &tool->report);
	}
	/* Unmapping large binaries takes a while, and the next tool can finish meanwhile. */
	if (!error)
		close(STDOUT_FILENO);
	unwinding_destroy(unwinding);
	naming_destroy(naming);
	resolver_destroy(resolver);
	return error;
}

int main(int argc, char **argv)
{
	AUTO(arguments_release) struct arguments arguments = { .unwinding.max_stack = FRAMES_MAX };
	struct tool tool;

	tool_init(&tool, "pfx-symbolize");
	return tool_finish(&tool, parse(&tool, &arguments, argc, argv) ?: run(&tool, &arguments));
}
