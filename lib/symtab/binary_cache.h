/*
 * Copies of the binaries that recordings have hit, in ~/.cache/pfx/binaries, named by build id.
 *
 * Any number of processes may use it at once without a lock: an entry appears by rename(2) when it
 * is complete, and one that is removed stays readable for whoever has it open. An entry is never a
 * hard link. That would change with its original under `cp new old`, and making it would change
 * the original's ctime, by which pfx tells whether a mapped file has been overwritten.
 */
#pragma once

#include "base/build_id.h"
#include "base/error.h"

/* Where the entry is, for the caller to verify and to free. NULL if there is none. */
char *binary_cache_find(const struct build_id *id);

/*
 * Makes the open file, which has that build id, the newest entry. The oldest entries are removed
 * so that all of them take at most `size_max` bytes.
 */
MUST_CHECK struct error *binary_cache_store(const struct build_id *id, int fd, uint64_t size_max);
