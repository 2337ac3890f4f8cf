/*
 * With a perf map, node also starts a log, isolate-ADDRESS-PID-v8.log, in its working directory.
 * The option that prevents this is not allowed in NODE_OPTIONS, so the logs are removed afterwards.
 */
#pragma once

#include <sys/types.h>

#include "base/intern.h"
#include "base/map.h"

struct node_logs {
	uint64_t not_before; /* on the wall clock: an older log is another process's */
	struct map noted;    /* the pids as the recorder sees them */
	struct map own_pids; /* as the processes do, in their namespaces: these name the logs */
	struct strings directories;
};

void node_logs_init(struct node_logs *logs);

/*
 * A process generates code, so it may be node under any name. Unless it is known to be the
 * command's, only its log in the recorder's own directory counts.
 */
void node_logs_note_process(struct node_logs *logs, pid_t pid, bool is_of_command);

/* Removes those processes' logs, except any that the user asked for, and releases `logs`. */
void node_logs_remove(struct node_logs *logs);
