/*
 * Names of generated code that pfx-record got only after the code had run: Java writes its perf map
 * on request or at exit, and node buffers its jitdump. A stored recording can be read ahead for
 * them, which a pipe cannot.
 *
 * A name that says when it appeared is moved to that time. A perf map says only when the name was
 * written, so its name also goes back to the start of the program, provided that the address never
 * has another, in the program or in a child that it forked.
 */
#pragma once

#include "io/input.h"
#include "raw/header.h"

struct late_names;

/* Whether a process may generate code from this record on, so that reading ahead is worth it. */
bool late_names_may_follow(const struct raw_header *header, const struct raw_record *record);

/* Reads the whole of the input, without moving it. A pipe has no late names. */
struct late_names *late_names_create(const struct input *input);
void late_names_destroy(struct late_names *late);

/*
 * To be shown each later record, samples aside, in the order of the input. Returns true for one
 * that is to be dropped, because late_names_next() gives it.
 */
bool late_names_replace(struct late_names *late, const struct raw_record *record);

/* Takes the earliest record, if it is due by `time`. It lasts as long as the late names do. */
bool late_names_next(struct late_names *late, uint64_t time, struct raw_record *record);
