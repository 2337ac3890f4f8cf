#include "machine/machine.h"

#include <sys/mman.h>

#include "symtab/jit.h"

void machine_init(struct machine *machine)
{
	*machine =
		(struct machine){ .cache = xcalloc(LOCATION_CACHE_SIZE, sizeof(*machine->cache)) };
	catalog_init(&machine->catalog);
}

void machine_touch(struct machine *machine, struct process *process)
{
	process->version = ++machine->versions;
}

static struct process *create_process(struct machine *machine, uint32_t host, int32_t pid)
{
	struct process *process = xcalloc(1, sizeof(*process));

	*process = (struct process){ .host = host, .pid = pid, .space = space_create() };
	machine_touch(machine, process);
	process->serial = process->version;
	return process;
}

static void forget_generated_code(struct process *process)
{
	code_names_release(&process->names);
	free(TAKE(process->jitdump));
}

static void destroy_process(struct process *process)
{
	if (!process)
		return;
	space_drop(process->space);
	forget_generated_code(process);
	free(process);
}

struct process *machine_find_process(const struct machine *machine, uint32_t host, int32_t pid)
{
	return map_get_pointer(&machine->processes, host, pid);
}

struct process *machine_kernel(struct machine *machine, uint32_t host)
{
	struct process **kernel = vec_slot(&machine->kernels, host);

	if (!*kernel)
		*kernel = create_process(machine, host, -1);
	return *kernel;
}

static void destroy_task(struct machine *machine, struct task *task)
{
	struct process *process = task->process;

	if (!--process->tasks) {
		if (machine_find_process(machine, process->host, process->pid) == process)
			map_remove(&machine->processes, process->host, process->pid);
		destroy_process(process);
	}
	free(task->name);
	free(task);
}

/* Replaces any task with that id, and any process if `process` is NULL. */
static struct task *create_task(struct machine *machine, uint32_t host, int32_t pid, int32_t tid,
				struct process *process)
{
	struct task *task = xcalloc(1, sizeof(*task));
	struct task *old = map_get_pointer(&machine->tasks, host, tid);

	if (!process) {
		process = create_process(machine, host, pid);
		map_put_pointer(&machine->processes, host, pid, process);
	}
	process->tasks++;
	*task = (struct task){ tid, process, tid ? NULL : xstrdup("swapper") };
	map_put_pointer(&machine->tasks, host, tid, task);
	if (old)
		destroy_task(machine, old);
	return task;
}

struct task *machine_make_up_task(struct machine *machine, uint32_t host, int32_t pid, int32_t tid)
{
	return create_task(machine, host, pid, tid, machine_find_process(machine, host, pid));
}

void machine_release(struct machine *machine)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&machine->tasks, entry));)
		destroy_task(machine, entry->pointer);
	vec_each(kernel, &machine->kernels)
		destroy_process(*kernel);
	vec_release(&machine->kernels);
	map_release(&machine->tasks);
	map_release(&machine->processes);
	map_release(&machine->cgroups);
	strings_release(&machine->cgroup_names);
	free(machine->cache);
	catalog_release(&machine->catalog);
}

void machine_reset(struct machine *machine)
{
	catalog_reset(&machine->catalog);
	memset(machine->cache, 0, LOCATION_CACHE_SIZE * sizeof(*machine->cache));
	for (struct map_entry *entry = NULL; (entry = map_next(&machine->tasks, entry));)
		((struct task *)entry->pointer)->thread = 0;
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
			&(struct thread){ task->process->host, task->process->pid, task->tid,
					  machine_task_name(machine, task) });
	return task->thread;
}

const char *machine_cgroup(const struct machine *machine, uint32_t host, uint64_t id)
{
	uint32_t name = map_get(&machine->cgroups, host, id);

	return name ? strings_get(&machine->cgroup_names, name) : NULL;
}

void machine_saw_user_code(struct machine *machine, struct process *process)
{
	if (!process->has_stale_mappings)
		return;
	space_remove_stale(&process->space);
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
	/* Until the new program starts, the user's registers still point into the old one. */
	space_mark_stale(&process->space);
	process->has_stale_mappings = true;
	forget_generated_code(process);
	machine_touch(machine, process);
	process->serial = process->version;
	/* An exec in another thread ends the leader, and takes over its id. */
	task->exit_number = 0;
}

static void apply_fork(struct machine *machine, uint32_t host, const struct sideband *sideband)
{
	const struct task *parent =
		machine_task(machine, host, sideband->other_pid, sideband->other_tid);
	bool is_thread = sideband->pid == sideband->other_pid;
	/* The new task may replace its own parent, so what it inherits is taken first. */
	char *name = parent->name ? xstrdup(parent->name) : NULL;
	struct process inherited = *parent->process;

	space_share(inherited.space);
	struct task *task =
		create_task(machine, host, sideband->pid, sideband->tid,
			    is_thread ? parent->process
			    : sideband->pid == sideband->tid
				    ? NULL
				    : machine_find_process(machine, host, sideband->pid));
	struct process *process = task->process;

	free(task->name);
	task->name = name;
	if (!is_thread && sideband->pid == sideband->tid &&
	    !(sideband->misc & PERF_RECORD_MISC_FORK_EXEC)) {
		space_drop(process->space);
		process->space = space_share(inherited.space);
		process->version = inherited.version;
	}
	space_drop(inherited.space);
}

/* The task stays for a while, so that its last samples keep their names. */
static void apply_exit(struct machine *machine, uint32_t host, const struct sideband *sideband)
{
	__auto_type slot = &machine->exited[++machine->exits % EXITED_TASKS_KEPT];
	struct task *oldest = map_get_pointer(&machine->tasks, slot->host, slot->tid);

	if (oldest && oldest->exit_number &&
	    oldest->exit_number + EXITED_TASKS_KEPT == machine->exits) {
		map_remove(&machine->tasks, slot->host, slot->tid);
		destroy_task(machine, oldest);
	}
	struct task *task = machine_task(machine, host, sideband->pid, sideband->tid);

	task->exit_number = machine->exits;

	slot->host = host;
	slot->tid = sideband->tid;
}

static struct mapping mapping_of(struct machine *machine, const struct sideband *sideband,
				 const struct module *module, uint64_t offset)
{
	uint64_t end = sideband->address + sideband->size;

	return (struct mapping){ sideband->address, end < sideband->address ? UINT64_MAX : end,
				 offset, catalog_add_module(&machine->catalog, module),
				 sideband->mapping.protection & PROT_EXEC };
}

static void map_user_memory(struct machine *machine, struct module module,
			    const struct sideband *sideband)
{
	struct process *process =
		machine_task(machine, module.host, sideband->pid, sideband->tid)->process;
	AUTO_FREE char *map_path = NULL;
	uint64_t offset = sideband->offset;

	if (is_anonymous_path(sideband->name) ||
	    ((sideband->mapping.flags & MAP_HUGETLB) && !module.identity.build_id.size)) {
		offset = sideband->address;
		module.kind = MODULE_DATA;
		module.identity = (struct file_identity){};
		if (sideband->mapping.protection & PROT_EXEC) {
			module.kind = MODULE_JIT;
			module.base = sideband->pid;
			map_path = xasprintf("/tmp/perf-%d.map", sideband->pid);
			module.name = module.path = map_path;
		}
	} else if (!strcmp(sideband->name, "[vdso]")) {
		module.kind = MODULE_VDSO;
		module.base = sideband->address < UINT32_MAX; /* 32-bit programs have another one */
		offset = 0;
	} else if (is_jitdump_path(sideband->name)) {
		string_replace(&process->jitdump, sideband->name);
	}
	struct mapping mapping = mapping_of(machine, sideband, &module, offset);

	space_map(&process->space, &mapping);
	machine_touch(machine, process);
}

static void map_kernel_memory(struct machine *machine, struct module module,
			      const struct sideband *sideband)
{
	struct process *kernel = machine_kernel(machine, module.host);
	const char *listed = sideband->mapping.listed_name;

	if (starts_with(sideband->name, KERNEL_MAPPING_NAME)) {
		module.kind = MODULE_KERNEL;
		module.name = (char *)(*listed ? listed : KERNEL_MAPPING_NAME);
		module.path += strlen(KERNEL_MAPPING_NAME);
		module.base = sideband->offset;
		if (kernel->kernel_image.module)
			kernel->kernel_image.module->users--;
		kernel->kernel_image = mapping_of(machine, sideband, &module, sideband->address);
		kernel->kernel_image.module->users++;
		if (!sideband->address &&
		    !sideband->size) /* the recorder could not see where it is */
			kernel->kernel_image.end = UINT64_MAX;
	} else if (sideband->name[0] == '/' || sideband->name[0] == '[') {
		module.kind = MODULE_KERNEL_MODULE;
		module.base = sideband->address;
		AUTO_FREE char *short_name = module_short_name(&module);

		module.name = *listed ? (char *)listed : short_name;
		struct mapping mapping = mapping_of(machine, sideband, &module, 0);

		space_map(&kernel->space, &mapping);
	}
	machine_touch(machine, kernel);
}

static void map_kernel_code(struct machine *machine, struct module module,
			    const struct sideband *sideband)
{
	struct process *kernel = machine_kernel(machine, module.host);

	module.kind = MODULE_KERNEL_CODE;
	module.base = sideband->size;
	struct mapping mapping = mapping_of(machine, sideband, &module, 0);

	if (sideband->offset)
		mapping.module = NULL;
	space_map(&kernel->space, &mapping);
	machine_touch(machine, kernel);
}

static void apply_mapping(struct machine *machine, uint32_t host, const struct sideband *sideband)
{
	unsigned mode = sideband->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct module module = { .host = host,
				 .name = (char *)sideband->name,
				 .path = (char *)sideband->name,
				 .identity = sideband->mapping.identity };

	if (sideband->kind == SIDEBAND_KERNEL_CODE)
		map_kernel_code(machine, module, sideband);
	else if (mode == PERF_RECORD_MISC_KERNEL)
		map_kernel_memory(machine, module, sideband);
	else if (mode != PERF_RECORD_MISC_GUEST_KERNEL)
		map_user_memory(machine, module, sideband);
}

static void apply_jit_name(struct machine *machine, uint32_t host, const struct sideband *sideband)
{
	struct process *process =
		machine_task(machine, host, sideband->pid, sideband->pid)->process;

	code_names_add(&process->names,
		       &(struct code_name){ sideband->address, sideband->address + sideband->size,
					    sideband->time, sideband->name });
	machine_touch(machine, process);
}

void machine_apply(struct machine *machine, uint32_t host, const struct sideband *sideband)
{
	if (sideband->kind == SIDEBAND_CGROUP && *sideband->name)
		map_put(&machine->cgroups, host, sideband->address,
			strings_add(&machine->cgroup_names, bytes_of_string(sideband->name)));
	else if (sideband->kind == SIDEBAND_COMM)
		apply_comm(machine, host, sideband);
	else if (sideband->kind == SIDEBAND_FORK)
		apply_fork(machine, host, sideband);
	else if (sideband->kind == SIDEBAND_EXIT)
		apply_exit(machine, host, sideband);
	else if (machine->ignores_mappings)
		return;
	else if (sideband->kind == SIDEBAND_MAP || sideband->kind == SIDEBAND_KERNEL_CODE)
		apply_mapping(machine, host, sideband);
	else if (sideband->kind == SIDEBAND_JIT_NAME)
		apply_jit_name(machine, host, sideband);
}
