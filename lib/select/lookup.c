#include "select/lookup.h"

#include "machine/id_table.h"
#include "machine/locate.h"
#include "resolve/unwinder.h"

struct lookup {
	struct machine *machine;
	struct resolver *resolver;
	ID_TABLE(struct site) sites; /* a copy with what was looked up, if its module is set */
	struct site generated; /* the last one in generated code, whose name depends on the time */
	struct unwinder *unwinder;
	struct sample unwound;
};

struct lookup *lookup_create(struct machine *machine, const struct search_options *options,
			     struct report *report)
{
	struct lookup *lookup = xcalloc(1, sizeof(*lookup));

	lookup->machine = machine;
	lookup->resolver = resolver_create(machine, options, report);
	lookup->unwinder = unwinder_create(machine, lookup->resolver);
	return lookup;
}

void lookup_destroy(struct lookup *lookup)
{
	if (!lookup)
		return;
	unwinder_destroy(lookup->unwinder);
	resolver_destroy(lookup->resolver);
	id_table_release(&lookup->sites);
	free(lookup);
}

const struct sample *lookup_callers(struct lookup *lookup, const struct sample *sample)
{
	if (!sample_has(sample, PART_USER_REGS))
		return sample;
	lookup->unwound = *sample;
	unwind_sample(lookup->unwinder, &lookup->unwound);
	return &lookup->unwound;
}

/* A call chain names the byte before each return address, and that symbol mostly holds both. */
static uint32_t symbol_from_frames(const struct catalog *catalog, const struct sample *sample,
				   const struct site *site)
{
	struct ids frames = sample_ids(sample, PART_FRAMES);

	for (size_t i = 0; i < frames.count; i++) {
		const struct site *named = catalog_site_of(catalog, frames.items[i]);
		const struct symbol *symbol = site_symbol(catalog, named);

		if (symbol && named->module == site->module && named->offset - site->offset <= 1 &&
		    site->offset >= symbol->start && site->offset < symbol->end)
			return named->symbol;
	}
	return 0;
}

const struct site *lookup_site(struct lookup *lookup, const struct sample *sample,
			       uint32_t location, unsigned wanted)
{
	struct machine *machine = lookup->machine;
	const struct catalog *catalog = &machine->catalog;
	uint32_t id = catalog_location(catalog, location)->site;
	const struct site *own = catalog_site(catalog, id);

	if (!own->module || (own->symbol && wanted == SITE_NAMED))
		return own;
	struct site *site = id_table_slot(&lookup->sites, catalog, id);

	if (LIKELY(site->module && !(wanted & ~site->flags)))
		return site;
	if (site_module(catalog, own)->kind == MODULE_JIT)
		site = &lookup->generated;
	*site = *own;
	site->symbol = site->symbol ?: symbol_from_frames(catalog, sample, site);
	resolver_describe(lookup->resolver, site, wanted,
			  machine_process_of(machine, sample->thread));
	if (site == &lookup->generated && !site->symbol)
		resolver_name_generated(lookup->resolver, site, sample->time);
	return site;
}

uint32_t lookup_locate(struct lookup *lookup, const struct sample *sample, uint64_t address)
{
	struct machine *machine = lookup->machine;
	const struct location *own = catalog_location(&machine->catalog, sample->location);

	return address == own->address && catalog_site(&machine->catalog, own->site)->module
		       ? sample->location
		       : machine_locate_anywhere(machine,
						 machine_process_of(machine, sample->thread),
						 own->mode, address);
}

bool lookup_code(struct lookup *lookup, const struct sample *sample, uint64_t address,
		 struct bytes *code)
{
	struct machine *machine = lookup->machine;
	struct process *process = machine_process_of(machine, sample->thread);
	uint32_t location = lookup_locate(lookup, sample, address);
	const struct process *context = machine_context(
		machine, process, catalog_location(&machine->catalog, location)->mode);
	const struct mapping *mapping = context ? process_mapping(context, address) : NULL;
	struct binary *binary =
		mapping ? resolver_binary(lookup->resolver, mapping->module, process) : NULL;
	const struct elf_file *file = binary ? binary_code(binary) : NULL;

	if (!file || file->header.e_type == ET_REL)
		return false;
	struct cursor bytes = cursor_of(elf_file_bytes(file), false);
	uint64_t offset = address - mapping->start + mapping->offset;

	if (mapping->module->kind == MODULE_KERNEL &&
	    !elf_file_offset(
		    file,
		    lookup_site(lookup, sample, location, SITE_NAMED | SITE_LINED)->linked_address,
		    &offset))
		return false;
	cursor_skip(&bytes, offset);
	*code = cursor_bytes(&bytes, MIN(cursor_left(&bytes), mapping->end - address));
	return true;
}
