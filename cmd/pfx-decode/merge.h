/* Several inputs as one stream, in the order of the wall clock. */
#pragma once

#include "tool/tool.h"

/* How long the merge waits for an idle input. Samples that come later may be out of order. */
#define SILENCE_MAX (2 * NS_PER_SECOND)

/*
 * An input that fails is reported at once, and the others go on. The result is then an error too.
 */
MUST_CHECK struct error *merge_inputs(struct tool *tool);
