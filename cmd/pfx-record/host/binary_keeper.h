/*
 * Keeps the binaries that samples hit in the user's cache, on a thread of its own.
 *
 * By the time of its first sample a binary may have been deleted, or its container may have ended.
 * So each is held open from when it is mapped. It is let go once no process maps it, so that the
 * recorder does not keep a file system from being unmounted. The functions are thread-safe.
 * They know a binary by its binary_cache_key().
 */
#pragma once

#include "../events/settings.h"
#include "base/report.h"
#include "machine/space.h"
#include "raw/writer.h"

struct binary_keeper;

/* The arguments outlive the keeper. It gives a notice for the first binary that it cannot keep. */
struct binary_keeper *binary_keeper_create(const struct settings *settings, struct report *report);
/* Waits for the copies and frees the keeper, which may be NULL. */
void binary_keeper_finish(struct binary_keeper *keeper);

/* A process has mapped this binary. Only one thread may call this. */
void binary_keeper_hold(struct binary_keeper *keeper, const struct build_id *key,
			const struct raw_mapping *mapping, const char *path);
/* Some process still mapped this binary at `time`. Times are on the recording's clock. */
void binary_keeper_renew(struct binary_keeper *keeper, const struct build_id *key, uint64_t time);
/* Lets go of the binaries that have been neither held nor renewed since `time`. */
void binary_keeper_expire(struct binary_keeper *keeper, uint64_t time);

/* A sample has hit this mapping of the binary. */
void binary_keeper_keep(struct binary_keeper *keeper, const struct build_id *key, pid_t pid,
			const struct mapping *mapping);
