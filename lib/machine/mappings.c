#include "machine/mappings.h"

#include <sys/mman.h>

#include "symtab/jit.h"

enum { NAMES_BETWEEN_SWEEPS = 1024 };

static struct mapping mapping_of(struct machine *machine, const struct sideband *sideband,
				 const struct module *module, uint64_t offset)
{
	uint64_t end = sideband->address + sideband->size;

	return (struct mapping){ .start = sideband->address,
				 .end = end < sideband->address ? UINT64_MAX : end,
				 .offset = offset,
				 .module = catalog_add_module(&machine->catalog, module),
				 .is_code = sideband->mapping.protection & PROT_EXEC };
}

static bool is_c_library(const char *path)
{
	const char *name = basename(path);

	return starts_with(name, "libc.so") || starts_with(name, "libc-2.");
}

/*
 * No record says whether dlopen(3) made a mapping. But that function is in the C library, so
 * whatever was mapped before the C library belongs to the start of the program.
 */
static enum mapping_lifetime lifetime_of(const struct process *process,
					 const struct mapping *mapping, uint64_t time)
{
	const struct module *module = mapping->module;
	const struct mapping *old = space_find(&process->space, mapping->start);

	if (module->kind == MODULE_VDSO || is_c_library(module->path))
		return MAPPING_PERMANENT;
	/* `perf inject --jit` adds its jitted-*.so files afterwards, so none of them is lost. */
	if (module->kind != MODULE_FILE || !mapping->is_code || is_injected_path(module->path))
		return MAPPING_SETTLED;
	if (old && old->is_code && !strcmp(old->module->path, module->path))
		return old->lifetime;
	/* A program at a fixed address could be replaced, at that address, by an unseen exec. */
	if (process->is_starting || !space_next(&process->space, NULL))
		return mapping->start < UINT32_MAX ? MAPPING_SETTLED : MAPPING_PERMANENT;
	return time && time != NO_TIME ? MAPPING_LOADED : MAPPING_SETTLED;
}

bool mappings_adds_only_data(const struct machine *machine, uint32_t host,
			     const struct sideband *sideband)
{
	if (sideband->kind != SIDEBAND_MAP || (sideband->mapping.protection & PROT_EXEC) ||
	    !is_anonymous_path(sideband->name))
		return false;
	const struct task *task = machine_find_task(machine, host, sideband->tid);

	if (!task || task->process->pid != sideband->pid || task->process->has_stale_mappings)
		return false;
	const struct space *space = &task->process->space;

	for (const struct mapping *old = range_map_find_from(&space->mappings, sideband->address);
	     old &&
	     (old->start < sideband->address || old->start - sideband->address < sideband->size);
	     old = space_next(space, old))
		if (old->module->kind != MODULE_DATA)
			return false;
	return true;
}

static void map_user_memory(struct machine *machine, struct module module,
			    const struct sideband *sideband)
{
	struct process *process =
		machine_task(machine, module.host, sideband->pid, sideband->tid)->process;
	AUTO_FREE char *map_path = NULL;
	uint64_t offset = sideband->offset;

	if (is_anonymous_path(sideband->name) ||
	    ((sideband->mapping.protection & PROT_EXEC) &&
	     may_hold_generated_code(sideband->name, sideband->mapping.flags)) ||
	    ((sideband->mapping.flags & MAP_HUGETLB) && !module.identity.build_id.size)) {
		offset = sideband->address;
		module.kind = MODULE_DATA;
		module.identity = (struct file_identity){};
		if (sideband->mapping.protection & PROT_EXEC) {
			module.kind = MODULE_JIT;
			module.base = sideband->pid;
			map_path = perf_map_path(sideband->pid);
			if (!process->code.has_memory)
				process->code.memory_since = sideband->time;
			process->code.has_memory = true;
			module.name = module.path = map_path;
		}
	} else if (!strcmp(sideband->name, "[vdso]")) {
		module.kind = MODULE_VDSO;
		module.base = sideband->address < UINT32_MAX; /* 32-bit programs have another one */
		offset = 0;
	} else if (is_jitdump_path(sideband->name)) {
		string_replace(&process->code.jitdump, sideband->name);
	}
	struct mapping mapping = mapping_of(machine, sideband, &module, offset);

	if (mapping.is_code)
		process->code.runtime = runtime_of_file(sideband->name) ?: process->code.runtime;
	machine->has_runtimes |= process->code.runtime != RUNTIME_NONE;
	/* A heap may grow between any two samples, which must not cost all cached locations. */
	if (process->version > machine->fragile_until &&
	    mappings_adds_only_data(machine, module.host, sideband))
		machine->versions++;
	else
		machine_touch(machine, process);
	mapping.lifetime = lifetime_of(process, &mapping, sideband->time);
	mapping.version = process->mapped[mapping.lifetime].newest = process->version;
	process->is_starting = process->is_starting && !is_c_library(sideband->name);
	space_map(&process->space, &mapping);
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

/*
 * V8 lists its bytecode in a perf map too. That is in its heap, where no sample can be, and at ever
 * new addresses. A recent name stays, since its mapping may still be to come.
 */
static void forget_unmapped_names(struct process *process, uint64_t time)
{
	struct generated_names *code = &process->code;

	code->added = code->kept = 0;
	for (struct code_piece piece = {}; code_names_next_piece(&code->names, &piece);) {
		const struct mapping *next =
			range_map_find_from(&process->space.mappings, piece.start);
		uint64_t known_by = piece.name->known_by;

		if ((!next || next->start >= piece.end) && known_by && known_by < time &&
		    time - known_by > NS_PER_SECOND)
			code_names_remove(&code->names, piece.start, piece.end);
		else
			code->kept++;
	}
}

static void apply_jit_name(struct machine *machine, uint32_t host, const struct sideband *sideband)
{
	struct process *process =
		machine_task(machine, host, sideband->pid, sideband->pid)->process;

	code_names_add(&process->code.names,
		       &(struct code_name){ .start = sideband->address,
					    .end = sideband->address + sideband->size,
					    .name = sideband->name,
					    .details = sideband->data,
					    .known_by = sideband->offset
								? sideband->time + sideband->offset
								: 0 });
	if (++process->code.added > NAMES_BETWEEN_SWEEPS + process->code.kept / 4)
		forget_unmapped_names(process, sideband->time);
	machine_touch(machine, process);
}

static void apply_jit_read(struct machine *machine, uint32_t host, const struct sideband *sideband)
{
	struct process *process = machine_find_process(machine, host, sideband->pid);

	if (!process)
		return;
	if (process->code.read_at < process->code.names.settled_by)
		machine_touch(machine, process);
	process->code.read_at = sideband->time;
}

/* Stops trusting the host's present mappings that have this lifetime, or a shorter one. */
static void distrust_mappings(struct machine *machine, uint32_t host,
			      enum mapping_lifetime lifetime)
{
	__auto_type last = &machine->last_loss;

	if (last->host == host && last->lifetime == lifetime && last->versions == machine->versions)
		return;
	for (struct map_entry *entry = NULL; (entry = map_next(&machine->processes, entry));) {
		struct process *process = entry->pointer;

		if (process->host != host)
			continue;
		process->is_starting = false;
		for (size_t i = lifetime; i < MAPPING_LIFETIMES; i++) {
			struct mapping_versions *mapped = &process->mapped[i];

			if (mapped->newest <= mapped->distrusted)
				continue;
			mapped->distrusted = mapped->newest;
			machine_touch(machine, process);
		}
	}
	last->host = host;
	last->lifetime = lifetime;
	last->versions = machine->versions;
}

void mappings_apply(struct machine *machine, uint32_t host, const struct sideband *sideband)
{
	switch (sideband->kind) {
	case SIDEBAND_MAP:
	case SIDEBAND_KERNEL_CODE:
		apply_mapping(machine, host, sideband);
		break;
	case SIDEBAND_JIT_NAME:
		apply_jit_name(machine, host, sideband);
		break;
	case SIDEBAND_JIT_READ:
		apply_jit_read(machine, host, sideband);
		break;
	/* pfx-record repeats the mappings afterwards, so all that is in doubt can be set aside. */
	case SIDEBAND_OVERFLOW:
		distrust_mappings(machine, host, MAPPING_SETTLED);
		break;
	/* perf never does, so only what is likely to have moved is given up for good. */
	case SIDEBAND_LOST:
		if (!(sideband->misc & SIDEBAND_MISC_LOSS_HANDLED))
			distrust_mappings(machine, host, MAPPING_LOADED);
		break;
	}
}
