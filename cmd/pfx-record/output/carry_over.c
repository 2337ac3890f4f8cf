#include "carry_over.h"

#include <sys/mman.h>

#include "../host/synthesize.h"
#include "machine/locate.h"
#include "symtab/jit_record.h"

static void add_cgroups(const struct event *layout, const struct map *paths, struct buffer *out)
{
	for (struct map_entry *entry = NULL; (entry = map_next(paths, entry));)
		synthesize_cgroup(layout, entry->b, entry->pointer, out);
}

static void add_kernel_code(const struct event *layout, const struct process *kernel,
			    struct buffer *out)
{
	for (const struct mapping *code = NULL; (code = space_next(&kernel->space, code));)
		if (code->module->kind == MODULE_KERNEL_CODE)
			synthesize_kernel_code(layout, code->start, code->end - code->start,
					       code->module->name, out);
}

static void add_mapping(const struct event *layout, int32_t pid, const struct mapping *mapping,
			struct buffer *out)
{
	const struct module *module = mapping->module;
	const struct procfs_mapping fields = {
		.start = mapping->start,
		.end = mapping->end,
		.offset = mapping->offset,
		.major = module->identity.major,
		.minor = module->identity.minor,
		.inode = module->identity.inode,
		.generation = module->identity.generation,
		.protection = PROT_READ | (mapping->is_code ? PROT_EXEC : 0),
		.flags = MAP_PRIVATE,
		.path = module->kind == MODULE_JIT ? "" : module->path,
	};

	synthesize_mapping(layout, (struct raw_origin){ .pid = pid, .tid = pid }, &fields,
			   &module->identity.build_id, out);
}

/*
 * A name that has lost its first bytes to a newer one must keep its start, from which offsets
 * count. So each is written from its start, and the lower ones, which come later, overwrite that.
 */
static void add_jit_names(const struct process *process, struct buffer *out)
{
	AUTO_VEC VEC(struct code_piece) pieces = {};

	for (struct code_piece piece = {}; code_names_next_piece(&process->code.names, &piece);)
		vec_push(&pieces, piece);
	while (pieces.count) {
		const struct code_piece *piece = &pieces.items[--pieces.count];
		struct code_name name = { .start = piece->name->start,
					  .end = piece->end,
					  .name = "[unknown]" };

		/* An address stays ambiguous if another name had it before. */
		if (piece->ambiguous_until > process->code.read_at) {
			jit_record_add_name(out, process->pid, &name);
			name.known_by = piece->ambiguous_until;
		}
		name.name = piece->name->name;
		/* The CFI depends on the size of the code. */
		if (name.end == piece->name->end)
			name.details = piece->name->details;
		jit_record_add_name(out, process->pid, &name);
	}
	if (process->code.read_at)
		jit_record_add_read(out, process->pid, process->code.read_at);
}

static void add_process(const struct event *layout, const struct process *process,
			struct buffer *out)
{
	for (const struct mapping *mapping = NULL;
	     (mapping = space_next(&process->space, mapping));)
		if (process_mapping(process, mapping->start)) /* which is NULL if it is in doubt */
			add_mapping(layout, process->pid, mapping, out);
	add_jit_names(process, out);
}

void carry_over(const struct recording *recording, struct machine *machine, uint32_t host,
		uint64_t old_exits, struct buffer *out)
{
	const struct event *layout = synthesized_layout(recording);
	AUTO(map_release) struct map processes = {};

	add_cgroups(layout, &machine->cgroups.older, out);
	add_cgroups(layout, &machine->cgroups.recent, out);
	add_kernel_code(layout, machine_kernel(machine, host), out);
	for (struct map_entry *entry = NULL; (entry = map_next(&machine->tasks, entry));) {
		const struct task *task = entry->pointer;
		const struct process *process = task->process;

		if ((task->exit_number && task->exit_number <= old_exits) ||
		    machine_find_process(machine, host, process->pid) != process)
			continue;
		if (task->name)
			synthesize_comm(
				recording,
				(struct raw_origin){ .pid = process->pid, .tid = task->tid },
				task->name, out);
		map_put_pointer(&processes, process->pid, 0, process);
	}
	for (struct map_entry *entry = NULL; (entry = map_next(&processes, entry));)
		add_process(layout, entry->pointer, out);
}
