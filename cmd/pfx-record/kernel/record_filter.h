/*
 * Removes the records that the kernel wrote but that do not belong in the recording: duplicates
 * (duplicates.h), other tasks' BPF output (bpf_output.h), and the throttling of an event that is
 * still finding its period. It also merges ids where recording_merges_ids() says so.
 */
#pragma once

#include "recording.h"

/* The recording outlives the filter. */
struct record_filter *record_filter_create(const struct recording *recording);
void record_filter_destroy(struct record_filter *filter);

/* Changes a batch of records in place. */
void record_filter_apply(struct record_filter *filter, struct buffer *records);
