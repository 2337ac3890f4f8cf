/*
 * Deferred call chains, as `perf record --call-graph fp,defer` records them.
 *
 * A sample's chain then ends with a cookie in place of the user's frames. The kernel writes those
 * in a PERF_RECORD_CALLCHAIN_DEFERRED with the same cookie, when the thread next returns to user
 * space. This module holds such samples until then, and gives them back as ordinary sample records.
 * As in perf, they therefore come later than their times say.
 *
 * A sample whose frames never come is given back with the frames that it has. So are those that
 * have waited longest, once too many are held.
 */
#pragma once

#include "raw/header.h"

struct deferred_chains;

/* The header outlives the result. */
struct deferred_chains *deferred_chains_create(const struct raw_header *header);
void deferred_chains_destroy(struct deferred_chains *chains);

/*
 * Offer it every record, in time order. If it takes one, call deferred_chains_next() until that
 * returns false, and keep the record's bytes in memory for as long.
 */
bool deferred_chains_take(struct deferred_chains *chains, const struct raw_record *record);

/* Gives back a record, which lasts until the next call. False if none is ready. */
bool deferred_chains_next(struct deferred_chains *chains, struct raw_record *record);

/* Makes the samples of the thread that has waited longest ready. False if none is held. */
bool deferred_chains_give_up(struct deferred_chains *chains);

/* The time of the earliest sample that is held, or NO_TIME. */
uint64_t deferred_chains_earliest(const struct deferred_chains *chains);
