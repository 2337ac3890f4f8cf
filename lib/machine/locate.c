#include "machine/locate.h"

#include <elf.h>

const struct mapping *process_mapping(const struct process *process, uint64_t address)
{
	const struct mapping *image = &process->kernel_image;

	return space_find(process->space, address)
		       ?: address >= image->start && address < image->end ? image
									  : NULL;
}

uint32_t catalog_add_code_name(struct catalog *catalog, const struct code_name *name,
			       uint64_t shift)
{
	return catalog_add_symbol(
		catalog, &(struct symbol){ catalog_add_string(catalog, name->name), name->binding,
					   name->start - shift, name->end - shift });
}

/* The symbol that the recording itself gives to an address, or 0. */
static uint32_t recorded_symbol(struct machine *machine, const struct process *context,
				const struct module *module, uint64_t address,
				const struct site *site)
{
	if (module->kind == MODULE_KERNEL_CODE)
		return catalog_add_code_name(
			&machine->catalog,
			&(struct code_name){ .end = module->base, .name = module->name }, 0);
	if (module->kind == MODULE_JIT) /* which a child may have inherited */
		context = machine_find_process(machine, module->host, (int32_t)module->base);
	else if (!module_is_kernel(module))
		return 0;
	if (!context)
		return 0;
	const struct code_name *name =
		code_names_find(&context->names, address - site_step_back(site), NO_TIME, NULL);

	if (!name && (site->flags & SITE_RETURN))
		name = code_names_find(&context->names, address, NO_TIME, NULL);
	return name ? catalog_add_code_name(&machine->catalog, name, address - site->offset) : 0;
}

uint32_t machine_locate_anew(struct machine *machine, const struct process *context, unsigned mode,
			     uint64_t address, unsigned kind)
{
	const struct mapping *mapping = context ? process_mapping(context, address) : NULL;
	struct site site = { .flags = kind };

	if (mapping) {
		site.module = mapping->module->id;
		site.offset = site.linked_address = address - mapping->start + mapping->offset;
		site.symbol = recorded_symbol(machine, context, mapping->module, address, &site);
		site.flags |= site.symbol ? SITE_NAMED : 0;
	}
	return catalog_add_location(
		&machine->catalog,
		&(struct location){ address, catalog_add_site(&machine->catalog, &site), mode });
}

uint32_t machine_locate_anywhere(struct machine *machine, struct process *process, unsigned mode,
				 uint64_t address)
{
	unsigned other =
		mode == PERF_RECORD_MISC_USER ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
	const struct process *first = machine_context(machine, process, mode);
	const struct process *second = machine_context(machine, process, other);

	/* A kernel whose place was hidden from the recorder claims every address. */
	bool first_has = first && process_mapping(first, address) &&
			 (first == process || first->kernel_image.start ||
			  !process_mapping(second, address));

	if (!first_has && process_mapping(second, address))
		return machine_locate(machine, second, other, address, 0);
	return machine_locate(machine, first, mode, address, 0);
}
