/*
 * The recorded hosts as they were at the time of the current sample: their tasks, and what each
 * process had mapped. Sideband records move it forward; in return it turns addresses into
 * locations.
 */
#pragma once

#include "machine/item.h"
#include "machine/space.h"
#include "symtab/code_names.h"

/* A process, or a host's kernel. */
struct process {
	uint32_t host;
	int32_t pid;
	uint64_t serial; /* tells apart the programs that have had this pid */
	unsigned tasks;

	struct space *space;
	uint64_t version; /* changes whenever an address may have a new meaning; never reused */
	bool has_stale_mappings;
	struct mapping kernel_image; /* beneath the others, since old recordings overlap them */

	struct code_names names; /* that the recording brought */
	char *jitdump;		 /* the path of the one that it mapped */
};

struct task {
	int32_t tid;
	struct process *process;
	char *name;	      /* or NULL */
	uint32_t thread;      /* its id in the catalog, once asked for */
	uint64_t exit_number; /* 0 while it runs */
};

enum {
	LOCATION_CACHE_SIZE = 1 << 15,
	LOCATION_ID_BITS = 24,
	EXITED_TASKS_KEPT = 1024, /* samples trail an exit record only briefly */
};

struct machine {
	struct catalog catalog;
	bool ignores_mappings; /* for a tool that never locates an address itself */

	struct map tasks, processes; /* by host and id */
	VEC(struct process *) kernels;

	uint64_t versions, exits;
	struct {
		uint32_t host;
		int32_t tid;
	} exited[EXITED_TASKS_KEPT];

	struct strings cgroup_names;
	struct map cgroups;

	struct cached_location {
		uint64_t address;
		uint64_t entry; /* a process's version, the site's kind and the location's id */
	} * cache;
};

void machine_init(struct machine *machine);
void machine_release(struct machine *machine);

/* Resets the catalog, and forgets its ids. */
void machine_reset(struct machine *machine);

void machine_apply(struct machine *machine, uint32_t host, const struct sideband *sideband);

struct task *machine_make_up_task(struct machine *machine, uint32_t host, int32_t pid, int32_t tid);

/* These two make up a kernel or a task that no sideband record has mentioned. */
struct process *machine_kernel(struct machine *machine, uint32_t host);

static inline struct task *machine_task(struct machine *machine, uint32_t host, int32_t pid,
					int32_t tid)
{
	struct task *task = map_get_pointer(&machine->tasks, host, tid);

	/* A thread that is being torn down may have lost its pid. */
	return LIKELY(task && (task->process->pid == pid || pid == -1))
		       ? task
		       : machine_make_up_task(machine, host, pid, tid);
}

static inline struct process *machine_process_of(struct machine *machine, uint32_t thread_id)
{
	const struct thread *thread = catalog_thread(&machine->catalog, thread_id);

	return machine_task(machine, thread->host, thread->pid, thread->tid)->process;
}

/* NULL if there is none. */
struct process *machine_find_process(const struct machine *machine, uint32_t host, int32_t pid);
const char *machine_cgroup(const struct machine *machine, uint32_t host, uint64_t id);

/* The id of the task's name in the catalog, and that of the whole thread. */
uint32_t machine_task_name(struct machine *machine, const struct task *task);
uint32_t machine_thread(struct machine *machine, struct task *task);

/* The process was seen running its own code, so any exec is over. */
void machine_saw_user_code(struct machine *machine, struct process *process);

/* Gives a process a version that no cached location has. */
void machine_touch(struct machine *machine, struct process *process);
