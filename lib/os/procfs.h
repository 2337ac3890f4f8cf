/* What /proc says about running processes. */
#pragma once

#include <sys/types.h>

#include "base/map.h"
#include "base/vec.h"

/* Add the ids of all processes, or of one's threads. The latter is false if it does not exist. */
void procfs_add_processes(u32_vec *pids);
bool procfs_add_threads(pid_t pid, u32_vec *tids);

/* The last number on the line of /proc/PID/status that has this label, such as "NSpid". */
long procfs_status_number(const char *status, const char *label, long otherwise);

struct procfs_stat {
	bool is_runnable, is_exiting;
	pid_t parent;
	uint64_t start_time; /* nanoseconds on CLOCK_BOOTTIME, rounded down to a procfs_tick() */
};

uint64_t procfs_tick(void);

/* From a thread's "stat" file. If that cannot be read, it is exiting. */
struct procfs_stat procfs_read_stat(pid_t tid);

/*
 * `family` has pids as its keys. This adds the candidates that descend from one of them through
 * other candidates, both to it and to `added`.
 */
void procfs_add_descendants(struct map *family, const u32_vec *candidates, u32_vec *added);

struct procfs_schedule {
	uint64_t running, queued; /* nanoseconds on a CPU, and waiting for one */
	uint64_t runs;		  /* how often it has been given one */
};

/* From a thread's "schedstat" file, whose numbers are all 0 if the kernel does not count. */
bool procfs_read_schedule(pid_t tid, struct procfs_schedule *schedule);

/* The process that a thread belongs to, or 0. */
pid_t procfs_process_of(pid_t tid);

/* Whether no thread has this id any more. That is false for an id of 0 or less. */
bool procfs_task_is_gone(pid_t tid);

struct procfs_mapping {
	uint64_t start, end, offset, inode;
	uint64_t generation; /* of the inode; /proc does not show it */
	uint32_t major, minor;
	uint32_t protection, flags; /* as for mmap(2) */
	const char *path;	    /* "" for anonymous memory */
};

/* Takes the next line of a "maps" file, and changes the text in doing so. */
bool procfs_next_mapping(char **text, struct procfs_mapping *mapping);

/* These two give a path for the caller to free, which works only while the process lives. */

/* To the file that the process sees at an absolute path, even in a container. */
char *procfs_path_in_root(pid_t pid, const char *path);
/* To the file of the mapping with exactly this range, even a deleted one. Only root may open it. */
char *procfs_path_of_mapping(pid_t pid, uint64_t start, uint64_t end);

/* The mount point of the perf_event cgroup hierarchy, for the caller to free, or NULL. */
char *procfs_cgroup_root(void);
