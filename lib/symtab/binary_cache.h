/*
 * Copies of the binaries that recordings have hit, in ~/.cache/pfx/binaries, named by their keys.
 *
 * Any number of processes may use it at once without a lock: an entry appears by rename(2) when it
 * is complete, and one that is removed stays readable for whoever has it open. An entry is never a
 * hard link. That would change with its original under `cp new old`, and making it would change
 * the original's ctime, by which pfx tells whether a mapped file has been overwritten.
 */
#pragma once

#include "base/build_id.h"
#include "base/error.h"

/* A binary's key is its build id, or else its elf_file_checksum(). It is empty without either. */
struct build_id binary_cache_key(const struct build_id *id, uint32_t checksum);

/* Where the entry is, for the caller to verify and to free. NULL if there is none. */
char *binary_cache_find(const struct build_id *key);

/*
 * Makes the open file, which has that key, the newest entry. The oldest entries are removed
 * so that all of them take at most `size_max` bytes.
 */
MUST_CHECK struct error *binary_cache_store(const struct build_id *key, int fd, uint64_t size_max);
