/*
 * Repairs what a reader knows of the processes after a ring has overflowed.
 *
 * The lost records may have told of mappings, names, forks and execs. So an overflow record tells
 * readers to distrust what could have changed, and then each process that has samples is read from
 * /proc again. Such a snapshot is dated back to just before the samples that need it. That is only
 * right if the process did not change in between, so a snapshot is held until a later batch has
 * shown that no record of a change came, and that none was lost.
 */
#pragma once

#include "../kernel/backlog.h"
#include "../kernel/recording.h"

struct repair;

/* Is given the records of each snapshot as soon as it is taken, and may change them in place. */
typedef void snapshot_annotator(void *context, struct buffer *records);

/* The recording outlives the result. */
struct repair *repair_create(const struct recording *recording, snapshot_annotator *annotate,
			     void *context);
void repair_destroy(struct repair *repair);

/* Returns whether the batch's samples and changes must be noted, as they must after an overflow. */
bool repair_begin_batch(struct repair *repair, const struct batch *batch);

void repair_note_sample(struct repair *repair, pid_t pid, uint64_t time);
/* The process has been forked, renamed or given a mapping. */
void repair_note_change(struct repair *repair, pid_t pid, uint64_t time);

/*
 * Adds to the batch its overflow record and the snapshots that have proved right. Returns the date
 * of the earliest snapshot that is still held, or UINT64_MAX.
 */
uint64_t repair_end_batch(struct repair *repair, struct batch *batch);
