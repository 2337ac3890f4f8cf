/* Turns the command line of one of perf's commands into arguments for the tools. */
#pragma once

#include "pipeline.h"

struct command {
	const char *name;
	const char *operands; /* for --help */
	const char *summary;
	const char *example;
	enum perf_command options; /* which rows of perf_options it has; 0 if it parses none */
	/* Completes the pipeline, which has the options by then. */
	struct error *(*plan)(struct pipeline *pipeline, const string_vec *operands);
};

/* argv[0] is the command's name. A tool that gets an option of its own is marked to run. */
MUST_CHECK struct error *request_parse(const struct command *command, int argc, char **argv,
				       struct pipeline *pipeline, string_vec *operands);
