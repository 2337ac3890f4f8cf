/*
 * Adds to the kernel's records what only the recording host knows, and counts them.
 *
 * Most of those facts are perishable: processes end, and files change. So the annotator must be
 * run by a thread that never waits for the output.
 */
#pragma once

#include "../kernel/backlog.h"
#include "../kernel/recording.h"
#include "base/map.h"
#include "binary_keeper.h"
#include "java_names.h"
#include "machine/losses.h"

struct totals {
	uint64_t samples;
	struct losses losses;
};

struct annotator;

/* The arguments outlive the annotator. The last two are shown each binary, and may be NULL. */
struct annotator *annotator_create(const struct recording *recording, struct binary_keeper *keeper,
				   struct java_names *java);
void annotator_destroy(struct annotator *annotator);

/*
 * Adds records of what was there before the recording: the vDSO, cgroups and processes. Call it
 * after the events are enabled, so that nothing can happen unseen between the two. `read_by` gets
 * the time by which each pid had been read.
 */
void annotator_describe_host(struct annotator *annotator, struct buffer *out, struct map *read_by);

/*
 * Gives the batch's mappings their build ids, and adds the annotator's own records before and
 * after the kernel's. It may lower the watermark or take back the end of the round, if it has
 * records still to come that must be put in order with these.
 */
void annotator_annotate(struct annotator *annotator, struct batch *batch);

/* Does the work between batches. Returns in how many nanoseconds to call it again, or 0. */
uint64_t annotator_poll(struct annotator *annotator);

struct totals annotator_totals(const struct annotator *annotator);
/* Gives the notices that have waited for the end, since the annotator must not block. */
void annotator_report(const struct annotator *annotator, struct report *report);
