/* Some of the five tools, each with its arguments, and running them joined by pipes. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "tool/perf_options.h"

struct pipeline {
	bool runs[TOOL_COUNT];
	string_vec arguments[TOOL_COUNT]; /* owned */
	const char *input;		  /* of the first reader; NULL for standard input */
	/* If set, the tools before pfx-fmt also run on this file, to give it a baseline. */
	const char *baseline;
	bool writes_to_stderr;
};

void pipeline_release(struct pipeline *pipeline);

/* Adds an argument, made by printf. That alone does not make the tool run. */
void pipeline_add(struct pipeline *pipeline, enum recipient tool, const char *format, ...)
	PRINTF(3);

/* Whether one of the tool's arguments starts with this. */
bool pipeline_has(const struct pipeline *pipeline, enum recipient tool, const char *prefix);

/*
 * A single tool replaces this process. Otherwise `status` is that of the last tool that failed, as
 * with the shell's pipefail.
 */
MUST_CHECK struct error *pipeline_run(const struct pipeline *pipeline, int *status);
