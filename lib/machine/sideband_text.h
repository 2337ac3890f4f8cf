/* A sideband record in the words of `perf script --show-task-events` and its kin. */
#pragma once

#include "machine/item.h"

/* Adds everything from "PERF_RECORD_" to the newline. */
void sideband_add_text(const struct sideband *sideband, struct buffer *out);
