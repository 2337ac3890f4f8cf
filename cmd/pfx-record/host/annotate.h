/* Adds to the kernel's records what only the recording host knows, and counts them. */
#pragma once

#include "../kernel/recording.h"
#include "event/tracepoint.h"
#include "file_ids.h"
#include "jit_watch.h"
#include "kernel_names.h"

struct totals {
	uint64_t samples, throttles;
	uint64_t lost_records, lost_samples; /* two counts of the same losses */
};

struct annotator {
	const struct recording *recording;
	struct kernel_names kernel;
	struct file_ids files;
	struct jit_watch jit;
	VEC(struct tracepoint *) code_formats; /* by selector, for those whose payloads hold code */

	u64_vec addresses;
	struct totals totals;
};

/* The recording outlives the annotator. */
void annotator_init(struct annotator *annotator, const struct recording *recording);
void annotator_release(struct annotator *annotator);

/*
 * Gives mappings their build ids in place, and adds to `before` what must come before the records.
 */
void annotate_records(struct annotator *annotator, struct buffer *records, struct buffer *before);
