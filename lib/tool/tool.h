/*
 * What the four readers have in common: their shared options, their behaviour under signals, and
 * the loop that moves items from a source through a stage.
 */
#pragma once

#include "cli/options.h"
#include "stream/writer.h"
#include "tool/read_set.h"
#include "tool/source.h"

struct tool {
	struct report report;
	string_vec inputs; /* none means standard input */
	const char *output_path;
	bool compresses;
	bool trusts_mappings;
	bool ignored; /* the target of options that are accepted only because perf has them */
	struct read_set read_set;
	size_t protected_inputs; /* how many of the inputs are in that set */
};

/* Rows for a tool's table of options. */
#define TOOL_OPTIONS(tool)                                                                         \
	OPTION_STRINGS('i', "input", "FILE", &(tool)->inputs, "read FILE, not standard input"),    \
		OPTION_STRING('o', "output", "FILE", &(tool)->output_path,                         \
			      "write FILE, not standard output"),                                  \
		OPTION_SET(0, "trust-mappings", &(tool)->trusts_mappings,                          \
			   "assume that perf's lost records replaced no library"),                 \
		OPTION_SET('q', "quiet", &(tool)->report.quiet, "print errors, but no notices"),   \
		OPTION_SET(0, "no-itrace", &(tool)->ignored, NULL),                                \
		OPTION_SET('f', "force", &(tool)->ignored, NULL)
#define TOOL_COMPRESS_OPTION(tool)                                                                 \
	OPTION_SET('z', "compress", &(tool)->compresses, "compress the stream with zstd")

void tool_init(struct tool *tool, const char *name);
/* Parses the command line. Operands are inputs, unless `line` has its own parser for them. */
MUST_CHECK struct error *tool_parse(struct tool *tool, struct command_line line, int argc,
				    char **argv);

/* Prints the error, if any, and returns the exit status. */
int tool_finish(struct tool *tool, struct error *error);

/* Opens one of the inputs. Close the source even if this fails. */
MUST_CHECK struct error *tool_open_input(struct tool *tool, size_t index, struct source **source);
/* The same for a tool that reads only one. */
MUST_CHECK struct error *tool_open_only_input(struct tool *tool, struct source **source);

/* Names a file other than an input that the tool reads, such as a filter. NULL is ignored. */
void tool_add_read_file(struct tool *tool, const char *path);

/* Takes enum output_flags. Open the inputs first: the output never destroys what the tool reads. */
MUST_CHECK struct error *tool_open_output(struct tool *tool, struct output *output, unsigned flags);
/* The same for another path than that of -o. */
MUST_CHECK struct error *tool_open_path(struct tool *tool, const char *path, struct output *output,
					unsigned flags);

/* An output that is written as a sample stream. It must not move. */
struct stream_output {
	struct output output;
	struct stream_writer *writer;
};

MUST_CHECK struct error *tool_open_stream(struct tool *tool, struct stream_output *stream);
/* Records `error` in the stream, so that later stages fail too, and returns it. */
MUST_CHECK struct error *tool_close_stream(struct tool *tool, struct stream_output *stream,
					   struct error *error);

/* Shows how far a file has been read, once that has taken a second. */
struct progress {
	uint64_t items; /* so far */
	uint64_t due;	/* when to show it next, on the monotonic clock */
};

void tool_show_progress(struct tool *tool, struct progress *progress, struct source *source);

static inline void tool_count_item(struct tool *tool, struct progress *progress,
				   struct source *source)
{
	if (UNLIKELY(progress->items++ % 256 == 0))
		tool_show_progress(tool, progress, source);
}

/*
 * Passes the source's items to a chain of stages, up to the end of the input or the first error,
 * and then ITEM_END. It is inline so that the first stage can be inlined too.
 */
MUST_CHECK static ALWAYS_INLINE struct error *tool_pump(struct tool *tool, struct source *source,
							struct stage chain)
{
	struct progress progress = {};
	struct error *error = NULL;

	for (struct item item;;) {
		if (UNLIKELY(error || (error = source_next(source, &item))))
			item.kind = ITEM_END;
		struct error *failure = stage_pass(chain, &item);

		if (UNLIKELY(item.kind == ITEM_END))
			return error_first(error, failure);
		error = failure;
		if (UNLIKELY(item.kind == ITEM_IDLE) && !error)
			input_wait(source_input(source));
		tool_count_item(tool, &progress, source);
	}
}
