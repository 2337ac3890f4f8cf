/*
 * The files in which a JIT compiler names its code: /tmp/perf-PID.map and jitdump. They are read
 * as they grow.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "symtab/code_names.h"

struct jit_file {
	bool is_dump;
	uint64_t position;
	struct buffer last_read; /* the bytes before that */
	struct buffer unread;	 /* the start of a line or record */
	uint64_t unwanted;	 /* what remains of a record's machine code */
	bool has_header, has_times, swap, is_damaged;
	struct arena names; /* of a dump's functions, which may move later */
	struct map name_by_index;
};

void jit_file_release(struct jit_file *file);

/* Times are on CLOCK_MONOTONIC, and 0 where the file has none. The name lasts for the call. */
typedef void jit_name_taker(void *context, const struct code_name *name);

/* Takes the next bytes of the file. */
void jit_file_parse(struct jit_file *file, struct bytes bytes, jit_name_taker *take, void *context);
/* Parses whatever has been added to the file since the last call. */
void jit_file_read(struct jit_file *file, int fd, jit_name_taker *take, void *context);

/* Whether a mapped file is a jitdump, going by its name. */
bool is_jitdump_path(const char *path);
/* Whether a mapping with this name is memory without a file, which may hold generated code. */
bool is_anonymous_path(const char *path);

/*
 * Opens a process's map or, given the path under which it mapped one, its dump. A living process's
 * own /tmp and pid are used, in case it is in a container. Returns -1 with errno set: EPERM for a
 * file that belongs neither to root nor to the process's owner, and ESTALE for one that is older
 * than the process. `owner` stands in for the owner of a process that is gone.
 */
int jit_file_open(pid_t pid, bool may_live, uid_t owner, const char *dump_path);
