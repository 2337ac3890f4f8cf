#include "machine/machine.h"

#include "machine/mappings.h"

enum {
	/* The names of a process's generated code are large, so they go sooner than its tasks. */
	EXITS_BEFORE_NAMES_GO = 32,
	ANCESTORS_MAX = 8,
};

struct location_cache location_cache_create(size_t size)
{
	return (struct location_cache){ .pairs = xcalloc(size, sizeof(struct cached_location[2])),
					.shift = 64 - __builtin_ctzll(size) };
}

static void clear_cache(struct location_cache *cache)
{
	memset(cache->pairs, 0, location_cache_size(cache) * sizeof(*cache->pairs));
	cache->conflicts = 0;
}

void machine_init(struct machine *machine)
{
	*machine = (struct machine){ .kernel_cache = location_cache_create(2),
				     .user_cache = location_cache_create(2) };
	catalog_init(&machine->catalog);
}

void machine_touch(struct machine *machine, struct process *process)
{
	process->version = ++machine->versions;
}

static struct process *create_process(struct machine *machine, uint32_t host, int32_t pid)
{
	struct process *process = xcalloc(1, sizeof(*process));

	*process = (struct process){ .host = host, .pid = pid };
	machine_touch(machine, process);
	process->serial = process->version;
	return process;
}

static void forget_generated_code(struct process *process)
{
	struct generated_names *code = &process->code;

	code_names_release(&code->names);
	free(code->jitdump);
	vec_each(ancestor, &code->ancestors)
		free(ancestor->program.jitdump);
	vec_release(&code->ancestors);
	*code = (struct generated_names){};
}

static void destroy_process(struct process *process)
{
	if (!process)
		return;
	space_release(&process->space);
	space_release(&process->space_before_exec);
	forget_generated_code(process);
	free(process);
}

struct process *machine_find_process(const struct machine *machine, uint32_t host, int32_t pid)
{
	return map_get_pointer(&machine->processes, host, pid);
}

struct process *machine_make_up_kernel(struct machine *machine, uint32_t host)
{
	return *vec_slot(&machine->kernels, host) = create_process(machine, host, -1);
}

static void destroy_task(struct machine *machine, struct task *task)
{
	struct process *process = task->process;

	*machine_recent_task(machine, task->tid) = NULL;
	process->running_tasks -= !task->exit_number;
	if (!--process->tasks) {
		if (machine_find_process(machine, process->host, process->pid) == process)
			map_remove(&machine->processes, process->host, process->pid);
		destroy_process(process);
	}
	free(task->name);
	free(task);
}

/* Replaces any task with that id. Takes the name, which may be NULL. */
static struct task *create_task(struct machine *machine, struct process *process, int32_t tid,
				char *name)
{
	struct task *task = xcalloc(1, sizeof(*task));
	struct task *old = machine_find_task(machine, process->host, tid);

	if (!process->tasks++)
		map_put_pointer(&machine->processes, process->host, process->pid, process);
	process->running_tasks++;
	*task = (struct task){
		.tid = tid, .serial = ++machine->tasks_made, .process = process, .name = name
	};
	map_put_pointer(&machine->tasks, process->host, tid, task);
	if (old)
		destroy_task(machine, old);
	return task;
}

static struct process *find_or_create_process(struct machine *machine, uint32_t host, int32_t pid)
{
	return machine_find_process(machine, host, pid) ?: create_process(machine, host, pid);
}

NEVER_INLINE struct task *machine_task_anew(struct machine *machine, uint32_t host, int32_t pid,
					    int32_t tid)
{
	struct task *task = machine_find_task(machine, host, tid);

	/* A thread that is being torn down may have lost its pid. */
	if (!task || (task->process->pid != pid && pid != -1))
		task = create_task(machine, find_or_create_process(machine, host, pid), tid,
				   tid ? NULL : xstrdup("swapper"));
	return *machine_recent_task(machine, tid) = task;
}

void machine_release(struct machine *machine)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&machine->tasks, entry));)
		destroy_task(machine, entry->pointer);
	vec_each(kernel, &machine->kernels)
		destroy_process(*kernel);
	vec_release(&machine->kernels);
	vec_release(&machine->exited);
	map_release(&machine->tasks);
	map_release(&machine->processes);
	cgroups_release(&machine->cgroups);
	strings_release(&machine->distrusted_libraries);
	free(machine->kernel_cache.pairs);
	free(machine->user_cache.pairs);
	catalog_release(&machine->catalog);
}

/* Forgets the tasks that have had no sample since the last reset. */
static void forget_idle_tasks(struct machine *machine)
{
	AUTO(map_release) struct map all = machine->tasks;

	machine->tasks = (struct map){};
	for (struct map_entry *entry = NULL; (entry = map_next(&all, entry));) {
		if (((struct task *)entry->pointer)->thread)
			map_put(&machine->tasks, entry->a, entry->b, entry->value);
		else
			destroy_task(machine, entry->pointer);
	}
}

void machine_reset(struct machine *machine)
{
	if (machine->tasks.count > TASKS_MAX)
		forget_idle_tasks(machine);
	catalog_reset(&machine->catalog);
	clear_cache(&machine->kernel_cache);
	clear_cache(&machine->user_cache);
	for (struct map_entry *entry = NULL; (entry = map_next(&machine->tasks, entry));)
		((struct task *)entry->pointer)->thread = 0;
}

void machine_limit_catalog(struct machine *machine, size_t locations)
{
	size_t least = 8 * (machine->tasks.count + machine->catalog.modules.count);

	machine->catalog.limit = MIN(MAX(locations, least), CATALOG_USUAL_LIMIT);
}

uint32_t machine_task_name(struct machine *machine, const struct task *task)
{
	AUTO_FREE char *made_up = task->name ? NULL : xasprintf(":%d", task->tid);

	return catalog_add_string(&machine->catalog, task->name ?: made_up);
}

uint32_t machine_thread(struct machine *machine, struct task *task)
{
	if (UNLIKELY(!task->thread))
		task->thread = catalog_add_thread(
			&machine->catalog,
			&(struct thread){ .host = task->process->host,
					  .pid = task->process->pid,
					  .tid = task->tid,
					  .name = machine_task_name(machine, task) });
	return task->thread;
}

const char *machine_cgroup(struct machine *machine, uint32_t host, uint64_t id)
{
	return cgroups_find(&machine->cgroups, host, id);
}

void machine_saw_user_code(struct machine *machine, struct process *process)
{
	if (!process->has_stale_mappings)
		return;
	space_release(&process->space_before_exec);
	process->has_stale_mappings = false;
	machine_touch(machine, process);
}

static void apply_comm(struct machine *machine, uint32_t host, const struct sideband *sideband)
{
	struct task *task = machine_task(machine, host, sideband->pid, sideband->tid);
	struct process *process = task->process;

	string_replace(&task->name, sideband->name);
	task->thread = 0;
	if (!(sideband->misc & PERF_RECORD_MISC_COMM_EXEC))
		return;
	space_release(&process->space_before_exec);
	process->space_before_exec = process->space;
	process->space = (struct space){};
	process->has_stale_mappings = process->is_starting = true;
	forget_generated_code(process);
	machine_touch(machine, process);
	process->serial = process->version;
	/* An exec in another thread ends the leader, and takes over its id. */
	process->running_tasks += !!task->exit_number;
	task->exit_number = 0;
}

static void add_ancestor(struct process *child, struct program program, uint64_t forked_at)
{
	if (child->code.ancestors.count == ANCESTORS_MAX)
		return;
	program.jitdump = program.jitdump ? xstrdup(program.jitdump) : NULL;
	vec_push(&child->code.ancestors,
		 (struct ancestor){ .program = program, .forked_at = forked_at });
}

static void inherit_memory(struct process *child, const struct process *parent, uint64_t time)
{
	child->space = space_copy(&parent->space);
	memcpy(child->mapped, parent->mapped, sizeof(child->mapped));
	child->code.runtime = parent->code.runtime;
	if (!parent->code.has_memory) {
		/* Every address means the same in both, so they can share cached locations. */
		child->version = parent->has_stale_mappings ? child->version : parent->version;
		return;
	}
	child->code.has_memory = true;
	child->code.memory_since = time;
	child->code.names = code_names_inherit(&parent->code.names, parent->code.read_at);
	child->code.read_at = parent->code.read_at;
	add_ancestor(child, process_program(parent), time);
	vec_each(ancestor, &parent->code.ancestors)
		add_ancestor(child, ancestor->program, ancestor->forked_at);
}

static void apply_fork(struct machine *machine, uint32_t host, const struct sideband *sideband)
{
	const struct task *parent =
		machine_task(machine, host, sideband->other_pid, sideband->other_tid);
	struct process *process = parent->process;

	if (sideband->pid != sideband->other_pid && sideband->pid != sideband->tid) {
		process = find_or_create_process(machine, host, sideband->pid);
	} else if (sideband->pid != sideband->other_pid) {
		process = create_process(machine, host, sideband->pid);
		/* perf sets this flag on the forks that it makes up for existing processes. */
		if (!(sideband->misc & PERF_RECORD_MISC_FORK_EXEC))
			inherit_memory(process, parent->process, sideband->time);
		machine->fragile_until = machine->versions;
	}
	create_task(machine, process, sideband->tid, parent->name ? xstrdup(parent->name) : NULL);
}

/* The task that exited so many exits before the last one, or NULL if it is gone or runs again. */
static struct task *exited_task(const struct machine *machine, uint64_t age)
{
	if (machine->exits <= age)
		return NULL;
	uint64_t number = machine->exits - age;
	const struct exited_task *slot = &machine->exited.items[number % EXITED_TASKS_KEPT];
	struct task *task = machine_find_task(machine, slot->host, slot->tid);

	return task && task->exit_number == number ? task : NULL;
}

/* The task stays for a while, so that its last samples keep their names. */
static void apply_exit(struct machine *machine, uint32_t host, const struct sideband *sideband)
{
	struct exited_task *slot = vec_slot(&machine->exited, ++machine->exits % EXITED_TASKS_KEPT);
	struct task *task = exited_task(machine, EXITED_TASKS_KEPT);

	if (task) {
		map_remove(&machine->tasks, slot->host, slot->tid);
		destroy_task(machine, task);
	}
	task = exited_task(machine, EXITS_BEFORE_NAMES_GO);
	if (task && !task->process->running_tasks)
		code_names_release(&task->process->code.names);
	task = machine_task(machine, host, sideband->pid, sideband->tid);
	task->process->running_tasks -= !task->exit_number;
	task->exit_number = machine->exits;
	slot->host = host;
	slot->tid = sideband->tid;
}

struct process process_snapshot(const struct process *process)
{
	struct process snapshot = {
		.host = process->host,
		.pid = process->pid,
		.version = process->version,
		.space = space_copy(&process->space),
		.code.names.pieces = range_map_copy(&process->code.names.pieces),
	};

	memcpy(snapshot.mapped, process->mapped, sizeof(process->mapped));
	return snapshot;
}

void process_snapshot_release(struct process *snapshot)
{
	space_release(&snapshot->space);
	code_names_release(&snapshot->code.names);
}

void machine_apply(struct machine *machine, uint32_t host, const struct sideband *sideband)
{
	if (machine->before_change.call && sideband->kind != SIDEBAND_SWITCH &&
	    sideband->kind != SIDEBAND_SWITCH_CPU &&
	    !mappings_adds_only_data(machine, host, sideband))
		machine->before_change.call(machine->before_change.context);
	if (sideband->kind == SIDEBAND_CGROUP && *sideband->name)
		cgroups_add(&machine->cgroups, host, sideband->address, sideband->name);
	else if (sideband->kind == SIDEBAND_COMM)
		apply_comm(machine, host, sideband);
	else if (sideband->kind == SIDEBAND_FORK)
		apply_fork(machine, host, sideband);
	else if (sideband->kind == SIDEBAND_EXIT)
		apply_exit(machine, host, sideband);
	else if (!machine->ignores_mappings)
		mappings_apply(machine, host, sideband);
}
