#include "tool/tool.h"

#include <signal.h>
#include <unistd.h>

#include "base/malloc_tuning.h"
#include "os/file.h"
#include "os/guard.h"
#include "tool/perf_options.h"

void tool_init(struct tool *tool, const char *name)
{
	*tool = (struct tool){ .report.tool = name };
	reserve_standard_descriptors();
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	survive_shrinking_files();
	tune_malloc();
}

struct error *tool_parse(struct tool *tool, struct command_line line, int argc, char **argv)
{
	line.tool = tool->report.tool;
	line.advise = perf_option_advice;
	line.list_files = &tool->read_set.paths;
	if (!line.operand) {
		line.operand = option_strings;
		line.operand_target = &tool->inputs;
	}
	TRY(options_parse(&line, argc, argv));
	if (!tool->inputs.count && isatty(STDIN_FILENO) && !access(RAW_USUAL_PATH, F_OK))
		vec_push(&tool->inputs, RAW_USUAL_PATH);
	return NULL;
}

int tool_finish(struct tool *tool, struct error *error)
{
	vec_release(&tool->inputs);
	read_set_release(&tool->read_set);
	return report_error(&tool->report, error);
}

static void do_nothing(int number)
{
}

/*
 * Ctrl-C reaches the whole pipeline. It stops the recorder, and the rest then see their input end.
 */
static void outlive_first_interrupt(void)
{
	struct sigaction before;

	if (!sigaction(SIGINT, NULL, &before) && before.sa_handler == SIG_DFL)
		sigaction(SIGINT,
			  &(struct sigaction){ .sa_handler = do_nothing,
					       .sa_flags = SA_RESETHAND | SA_RESTART },
			  NULL);
}

static const char *input_path(const struct tool *tool, size_t index)
{
	return tool->inputs.count ? tool->inputs.items[index] : NULL;
}

struct error *tool_open_input(struct tool *tool, size_t index, struct source **source)
{
	TRY(source_open(input_path(tool, index), &tool->report, source));
	const struct input *input = source_input(*source);

	if (tool->trusts_mappings)
		source_trust_mappings(*source);
	if (!S_ISREG(input->status.st_mode)) {
		outlive_first_interrupt();
		read_set_add_pipe(&tool->read_set, input->fd);
	}
	return NULL;
}

struct error *tool_open_only_input(struct tool *tool, struct source **source)
{
	struct error *error = tool_open_input(tool, 0, source);

	if (tool->inputs.count <= 1)
		return error;
	return error_first(error_usage("it reads one input: merge several with pfx-decode"), error);
}

void tool_add_read_file(struct tool *tool, const char *path)
{
	if (path)
		read_set_add_path(&tool->read_set, path);
}

struct error *tool_open_path(struct tool *tool, const char *path, struct output *output,
			     unsigned flags)
{
	for (; tool->protected_inputs < MAX(tool->inputs.count, 1); tool->protected_inputs++)
		tool_add_read_file(tool, input_path(tool, tool->protected_inputs) ?: "-");
	TRY(read_set_protect(&tool->read_set, path, &tool->report));
	return output_open(output, path, flags);
}

struct error *tool_open_output(struct tool *tool, struct output *output, unsigned flags)
{
	return tool_open_path(tool, tool->output_path, output, flags);
}

/* Some shells make their pipes of sockets. */
static bool is_pipe(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

struct error *tool_open_stream(struct tool *tool, struct stream_output *stream)
{
	TRY(tool_open_output(tool, &stream->output,
			     OUTPUT_BINARY | OUTPUT_PRIVATE |
				     (tool->compresses ? OUTPUT_COMPRESS : 0)));
	tool->report.has_later_stage = is_pipe(stream->output.fd);
	stream->writer = stream_writer_create(&stream->output);
	return NULL;
}

struct error *tool_close_stream(struct tool *tool, struct stream_output *stream,
				struct error *error)
{
	AUTO_FREE char *failure = error ? TAKE(error->origin) : NULL;

	if (error && !failure)
		failure = xasprintf("%s: %s", tool->report.tool, error->message);

	error = error_first(error, stream_writer_end(stream->writer, failure));
	stream_writer_destroy(stream->writer);
	return error_first(error, output_close(&stream->output));
}

void tool_show_progress(struct tool *tool, struct progress *progress, struct source *source)
{
	double share = input_progress(source_input(source));

	if (share < 0)
		return;
	uint64_t now = monotonic_now();

	if (!progress->due)
		progress->due = now + NS_PER_SECOND;
	if (now < progress->due)
		return;
	progress->due = now + NS_PER_SECOND / 5;
	if (!is_standard_stream(tool->output_path) || !isatty(STDOUT_FILENO))
		report_progress(&tool->report, "%s: %.0f%%", source_input(source)->name,
				100 * share);
}
