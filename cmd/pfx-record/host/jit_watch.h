/* Follows the files in which the recorded processes name their generated code. */
#pragma once

#include "symtab/jit.h"

struct watched_process {
	pid_t pid;
	char *dump_path; /* NULL for a map */
	int fd;
	struct jit_file file;
	uint64_t last_mapped;
	uint64_t since;	     /* no name that is still to be read is older */
	uint64_t not_before; /* on the wall clock: an older file is another process's */
	bool has_ended;
};

/* A zeroed one needs only its clock. */
struct jit_watch {
	clockid_t clock;
	VEC(struct watched_process) processes;
};

void jit_watch_release(struct jit_watch *watch);

/* A process has mapped executable memory with this name, at `time` or, if that is 0, earlier. */
void jit_watch_note_mapping(struct jit_watch *watch, pid_t pid, const char *path, uint64_t time);
/* It has ended, or become another program. Records come in no order, hence the time. */
void jit_watch_note_end(struct jit_watch *watch, pid_t pid, uint64_t time);

/* Adds a record for each name that has appeared. */
void jit_watch_poll(struct jit_watch *watch, struct buffer *out);
