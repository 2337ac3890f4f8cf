/*
 * Follows the files in which the recorded processes name their generated code.
 *
 * A perf map has no timestamps. All that is known of an entry is that it appeared between two
 * reads of the file, so each name is recorded with that interval. To keep the interval short, a
 * map that has changed lately is read every JIT_POLL_INTERVAL, and any other with each batch.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/report.h"
#include "java_names.h"

#define JIT_POLL_INTERVAL (5 * NS_PER_MS)

struct jit_watch;

/* All times are on this clock. The maps that `java` reads are left to it; it may be NULL. */
struct jit_watch *jit_watch_create(clockid_t clock, const struct java_names *java);
void jit_watch_destroy(struct jit_watch *watch);

/* These three may be called in any order of time, as the records of several CPUs come. */

/* A process has mapped executable memory with this name, at `time` or, if that is 0, earlier. */
void jit_watch_note_mapping(struct jit_watch *watch, pid_t pid, const char *path, uint32_t flags,
			    uint64_t time);
void jit_watch_note_fork(struct jit_watch *watch, pid_t pid, pid_t parent, uint64_t time);
/* A process has ended, or has become another program. */
void jit_watch_note_end(struct jit_watch *watch, pid_t pid, uint64_t time);

/* Reads the maps that have changed lately. Returns false if there are none. */
bool jit_watch_poll(struct jit_watch *watch);

/*
 * To be called when everything before `noted_until` has been noted. Reads all the files, and adds
 * to `out` the records of the names that have appeared since the last call.
 */
void jit_watch_collect(struct jit_watch *watch, uint64_t noted_until, struct buffer *out);

/* Gives a notice if a jitdump was damaged. */
void jit_watch_report(const struct jit_watch *watch, struct report *report);
