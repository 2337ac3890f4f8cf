/*
 * Follows the recorded processes through the records that are written to a file, as a reader will.
 * That tells which binaries the samples hit, and what a new file must say in order to stand alone.
 *
 * Records come in the order of the rings, so what they say waits here until its time is due.
 */
#pragma once

#include "../host/binary_keeper.h"
#include "perf_file.h"

struct tracker;

/* The arguments outlive the tracker. `keeper` is told of the binaries, and may be NULL. */
struct tracker *tracker_create(const struct recording *recording, struct binary_keeper *keeper);
void tracker_destroy(struct tracker *tracker);

/* These records are being written to the current file. */
void tracker_note(struct tracker *tracker, struct bytes records);

/* All records up to this time have been noted. */
void tracker_advance(struct tracker *tracker, uint64_t time);

/* Of the current file, as far as the tracker has advanced. It lasts until the next call. */
struct file_summary tracker_summary(struct tracker *tracker);

/* Starts a new file at the time that it has advanced to, and adds that file's first records. */
void tracker_start_file(struct tracker *tracker, struct buffer *out);

/* The time of a record that readers sort by time, and 0 for any other. */
uint64_t record_time(const struct recording *recording, const struct raw_record *record);
