/* What pfx-decode prints about an input, in place of its samples. */
#pragma once

#include "tool/tool.h"

struct describe_options {
	bool header, events, statistics, build_ids, dump;
	bool verbose, frequency, groups, trace_fields; /* for the list of events */
};

MUST_CHECK struct error *describe_input(struct tool *tool, struct source *source,
					const struct describe_options *options,
					struct output *output);
