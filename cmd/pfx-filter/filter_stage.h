/* The stage: offers each sample to the early hooks, the selections and the late hooks. */
#pragma once

#include "capture.h"
#include "services.h"
#include "tool/tool.h"

struct filter_stage_options {
	VEC(struct plugin) plugins;
	struct selection selection;
	struct search_options search;
};

/* Runs the whole input through, and closes the stream. */
MUST_CHECK struct error *filter_stage_run(struct tool *tool, struct filter_stage_options *options,
					  struct source *source, struct stream_output *stream);
