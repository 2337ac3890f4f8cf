/*
 * The recorded hosts as they were at the time of the current sample: their tasks, and what each
 * process had mapped. Sideband records move it forward; in return it turns addresses into
 * locations.
 */
#pragma once

#include "machine/cgroups.h"
#include "machine/item.h"
#include "machine/runtime.h"
#include "machine/space.h"
#include "symtab/code_names.h"

/* One program that one process ran. This is what it takes to find its JIT compiler's files. */
struct program {
	int32_t pid;
	uint64_t serial; /* tells apart the programs that have had this pid */
	char *jitdump;	 /* the path of the one that it mapped, or NULL */
	uint64_t memory_since;
};

/* A program from which a process has inherited generated code. */
struct ancestor {
	struct program program;
	uint64_t forked_at; /* when it forked the next process in the line */
};

/* What is known about the code that a process has generated or inherited. */
struct generated_names {
	enum runtime runtime;		/* the last one that it has mapped */
	bool has_memory;		/* it has executable memory without a file */
	uint64_t memory_since;		/* since when; 0 if from before the recording */
	struct code_names names;	/* those that the recording brought */
	uint64_t read_at;		/* when the recorder last read its perf map */
	size_t added, kept;		/* names since, and in, the last sweep for unmapped ones */
	char *jitdump;			/* the path of the one that it mapped, or NULL */
	VEC(struct ancestor) ancestors; /* the parent comes first */
};

/* A process, or a host's kernel. */
struct process {
	uint32_t host;
	int32_t pid;
	uint64_t serial;	/* tells apart the programs that have had this pid */
	unsigned tasks;		/* that refer to it */
	unsigned running_tasks; /* those of them that have not exited */

	/* It changes whenever a located address may have a new meaning, and is never reused. */
	uint64_t version;
	struct space space;
	/* Until a new program starts, the user's registers still point into the old one. */
	struct space space_before_exec;
	bool has_stale_mappings;     /* that space is not empty */
	bool is_starting;	     /* the dynamic linker has not yet mapped the C library */
	struct mapping kernel_image; /* beneath the others, since old recordings overlap them */

	/* For each mapping_lifetime, the versions of its mappings. */
	struct mapping_versions {
		uint64_t newest;
		uint64_t distrusted; /* up to this one, a lost record may have replaced them */
	} mapped[MAPPING_LIFETIMES];

	struct generated_names code; /* of a kernel, only `names`, which holds its symbols */
};

static inline struct program process_program(const struct process *process)
{
	return (struct program){ .pid = process->pid,
				 .serial = process->serial,
				 .jitdump = process->code.jitdump,
				 .memory_since = process->code.memory_since };
}

/* A copy of what it takes to find a process's mappings and code names. It costs next to nothing. */
struct process process_snapshot(const struct process *process);
void process_snapshot_release(struct process *snapshot);

struct task {
	int32_t tid;
	uint32_t serial; /* tells apart the tasks that have had this tid */
	struct process *process;
	char *name;	      /* or NULL */
	uint32_t thread;      /* its id in the catalog, once asked for */
	uint64_t exit_number; /* its place among all exits, from 1; 0 while it runs */
};

struct exited_task {
	uint32_t host;
	int32_t tid;
};

enum {
	LOCATION_ID_BITS = 24,
	EXITED_TASKS_KEPT = 1024, /* samples trail an exit record only briefly */
	/* With more tasks than this, exit records must be missing, and idle tasks are forgotten. */
	TASKS_MAX = 1 << 18,
	DISTRUSTED_LIBRARIES_KEPT = 4,
};

/*
 * The locations of recent addresses, for locate.h. An address can be in either slot of one pair.
 */
struct location_cache {
	struct cached_location {
		uint64_t address;
		uint64_t entry; /* a process's version, the site's kind and the location's id */
	} (*pairs)[2];
	unsigned shift;	    /* from a hash of 64 bits to the index of a pair */
	unsigned conflicts; /* since it last grew: how often a process displaced its own address */
};

static inline size_t location_cache_size(const struct location_cache *cache)
{
	return (UINT64_MAX >> cache->shift) + 1;
}

/* Makes an empty cache of this many pairs: a power of two, and at least two. */
struct location_cache location_cache_create(size_t size);

/* The fields are public for the inline look-ups here and in locate.h, which run for every frame. */
struct machine {
	struct catalog catalog;
	bool has_runtimes;     /* some process has had one */
	bool ignores_mappings; /* for a tool that never locates an address itself */
	bool keeps_jvm_names;  /* those of generated code are not rewritten as Java */

	struct map tasks, processes;   /* by host and id */
	VEC(struct process *) kernels; /* by host */
	struct task *recent_tasks[64]; /* by the low bits of the tid; quicker than `tasks` */

	uint64_t versions, tasks_made, exits; /* how many there have been */
	/*
	 * Versions after this one belong to one process each, and have no cached location that is
	 * unmapped or in anonymous data. So they can outlast the growth of a heap.
	 */
	uint64_t fragile_until;
	/* The last loss of records. Another like it changes nothing until `versions` has moved. */
	struct {
		uint32_t host;
		uint8_t lifetime;
		uint64_t versions;
	} last_loss;
	/* The first few that had an address located in them after one of perf's losses. */
	struct strings distrusted_libraries;
	VEC(struct exited_task) exited; /* by exit_number, as a ring of EXITED_TASKS_KEPT */

	struct cgroups cgroups;

	/* The kernel's addresses stay in use, and those of a short process soon do not. */
	struct location_cache kernel_cache, user_cache;

	/* If set, is called before each record is applied, except switches and anonymous data. */
	struct machine_hook {
		void (*call)(void *context);
		void *context;
	} before_change;
};

void machine_init(struct machine *machine);
void machine_release(struct machine *machine);

/* Resets the catalog, and forgets its ids. */
void machine_reset(struct machine *machine);

/*
 * Makes the catalog count as full with about this many locations, if that is fewer than usual. A
 * machine with many tasks or modules keeps more, because a reset visits each of those.
 */
void machine_limit_catalog(struct machine *machine, size_t locations);

/* Moves the machine forward by one record. Records must come in the order of their times. */
void machine_apply(struct machine *machine, uint32_t host, const struct sideband *sideband);

/* The slow sides of machine_kernel() and machine_task(). */
struct process *machine_make_up_kernel(struct machine *machine, uint32_t host);
struct task *machine_task_anew(struct machine *machine, uint32_t host, int32_t pid, int32_t tid);

/* NULL if there is none. */
static inline struct task *machine_find_task(const struct machine *machine, uint32_t host,
					     int32_t tid)
{
	return map_get_pointer(&machine->tasks, host, tid);
}

static inline struct task **machine_recent_task(struct machine *machine, int32_t tid)
{
	return &machine->recent_tasks[(uint32_t)tid % COUNT_OF(machine->recent_tasks)];
}

/* These two create the kernel or the task if no sideband record has mentioned it. */
static inline struct process *machine_kernel(struct machine *machine, uint32_t host)
{
	return LIKELY(host < machine->kernels.count && machine->kernels.items[host])
		       ? machine->kernels.items[host]
		       : machine_make_up_kernel(machine, host);
}

static inline struct task *machine_task(struct machine *machine, uint32_t host, int32_t pid,
					int32_t tid)
{
	struct task *task = *machine_recent_task(machine, tid);

	return LIKELY(task && task->tid == tid && task->process->pid == pid &&
		      task->process->host == host)
		       ? task
		       : machine_task_anew(machine, host, pid, tid);
}

static inline struct process *machine_process_of(struct machine *machine, uint32_t thread_id)
{
	const struct thread *thread = catalog_thread(&machine->catalog, thread_id);

	return machine_task(machine, thread->host, thread->pid, thread->tid)->process;
}

/* These two return NULL if there is none. */
struct process *machine_find_process(const struct machine *machine, uint32_t host, int32_t pid);
const char *machine_cgroup(struct machine *machine, uint32_t host, uint64_t id);

/* The catalog's ids for a task's name, and for the task under that name. */
uint32_t machine_task_name(struct machine *machine, const struct task *task);
uint32_t machine_thread(struct machine *machine, struct task *task);

/* The process was seen running its own code, so any exec is over. */
void machine_saw_user_code(struct machine *machine, struct process *process);

/* Gives a process a version that no cached location has. */
void machine_touch(struct machine *machine, struct process *process);
