/* The stage: offers each sample to the early hooks, the selections and the late hooks. */
#pragma once

#include "capture.h"
#include "durations/durations.h"
#include "services.h"
#include "tool/tool.h"

struct filter_stage_options {
	struct duration_options durations; /* for a stage that comes before this one */
	VEC(struct plugin) plugins;
	struct selection_options selection;
	struct search_options search;
};

/*
 * Runs the whole input through this stage and on to `next`, a chain that ends in the stream, and
 * closes the stream. This stage runs the loop itself, so that it can recover from a filter's crash.
 */
MUST_CHECK struct error *filter_stage_run(struct tool *tool, struct filter_stage_options *options,
					  struct source *source, struct stage next,
					  struct stream_output *stream);
