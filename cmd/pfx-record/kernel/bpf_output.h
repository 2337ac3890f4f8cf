/*
 * A BPF program writes to a CPU-wide event, whichever task it runs in. When the target is a command
 * or attached processes, this keeps only the output of the tasks that are recorded.
 */
#pragma once

#include "author.h"

/* NULL if the recording needs no such filter. */
struct bpf_output *bpf_output_create(const struct recording *recording);
void bpf_output_destroy(struct bpf_output *output);

/* Is shown every record. True if it has taken this one, whose task is not known to be recorded. */
bool bpf_output_holds_back(struct bpf_output *output, const struct raw_record *record,
			   const struct author *author);

/* Adds the held records whose tasks have become known. Each waits for one more batch at most. */
void bpf_output_end_batch(struct bpf_output *output, struct buffer *records);
