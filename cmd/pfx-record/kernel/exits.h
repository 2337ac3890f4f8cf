/*
 * Finds the threads that are gone for good, so that tables by tid can forget them.
 *
 * An exit record alone does not show that. Records of the thread may still come from another CPU,
 * and the tid may be taken again by a fork, or by an exec in another thread.
 */
#pragma once

#include "author.h"

struct exits;

struct exits *exits_create(void);
void exits_destroy(struct exits *exits);

/* Call this for every record. */
void exits_note(struct exits *exits, const struct raw_record *record, const struct author *author);

/* Between batches: adds the threads that have been gone for a while, each of them once. */
void exits_take(struct exits *exits, u32_vec *tids);
