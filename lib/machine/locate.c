#include "machine/locate.h"

#include <elf.h>

#include "symtab/demangle_java.h"
#include "symtab/table.h"

const struct mapping *process_mapping(const struct process *process, uint64_t address)
{
	const struct mapping *image = &process->kernel_image;
	const struct mapping *mapping = space_find(&process->space, address)
						?: space_find(&process->space_before_exec, address);

	if (!mapping)
		return address >= image->start && address < image->end ? image : NULL;
	return mapping->lifetime == MAPPING_PERMANENT ||
			       mapping->version > process->mapped[mapping->lifetime].distrusted
		       ? mapping
		       : NULL;
}

bool site_is_interrupt_entry(const struct catalog *catalog, const struct site *site)
{
	const struct module *module = site_module(catalog, site);

	return site->symbol && module && module->kind == MODULE_KERNEL &&
	       names_interrupt_entry(site_name(catalog, site));
}

uint32_t machine_add_code_name(struct machine *machine, const struct code_name *name,
			       uint64_t shift)
{
	struct catalog *catalog = &machine->catalog;
	AUTO(buffer_release) struct buffer java = {};
	bool is_java = !machine->keeps_jvm_names && demangle_java(name->name, &java);
	const char *text = is_java ? buffer_string(&java) : name->name;

	return catalog_add_symbol(catalog,
				  &(struct symbol){ .name = catalog_add_string(catalog, text),
						    .binding = name->binding,
						    .start = name->start - shift,
						    .end = name->end - shift });
}

/* Gives a site the symbol that the recording itself has for its address, if there is one. */
static void name_from_recording(struct machine *machine, const struct process *context,
				uint64_t address, struct site *site)
{
	const struct module *module = site_module(&machine->catalog, site);
	const struct generated_names *code = &context->code;
	const struct code_name whole = { .end = module->base, .name = module->name };
	bool is_ambiguous;

	if (module->kind == MODULE_KERNEL_CODE) {
		site->symbol = machine_add_code_name(machine, &whole, 0);
	} else if (module->kind == MODULE_JIT || module_is_kernel(module)) {
		const struct code_name *name = code_names_find(
			&code->names, address - site_step_back(site), code->read_at, &is_ambiguous);

		if (!name && !is_ambiguous && (site->flags & SITE_RETURN))
			name = code_names_find(&code->names, address, code->read_at, &is_ambiguous);
		if (name)
			site->symbol = machine_add_code_name(machine, name, address - site->offset);
		site->flags |= is_ambiguous ? SITE_AMBIGUOUS : 0;
	}
	site->flags |= site->symbol ? SITE_NAMED : 0;
}

/* A child can put other code into memory that it inherited, so it gets a module of its own. */
static uint32_t module_in(struct catalog *catalog, const struct process *process,
			  const struct module *module)
{
	if (module->kind != MODULE_JIT || module->base == (uint64_t)process->pid)
		return module->id;
	struct module own = *module;

	own.base = process->pid;
	return catalog_add_module(catalog, &own)->id;
}

/* For an address that has no trusted mapping. pfx-record repairs its own losses. */
static void note_distrusted(struct machine *machine, const struct process *process,
			    uint64_t address)
{
	struct strings *libraries = &machine->distrusted_libraries;
	const struct mapping *mapping = space_find(&process->space, address);

	if (mapping && libraries->list.count < DISTRUSTED_LIBRARIES_KEPT)
		strings_add(libraries, bytes_of_string(basename(mapping->module->name)));
}

/* Returns the entry that this displaces. */
static uint64_t put_in_cache(struct location_cache cache, struct cached_location cached)
{
	struct cached_location *pair =
		location_pair(cache, cached.address, cached.entry >> LOCATION_ID_BITS);
	uint64_t displaced = pair[1].entry;

	pair[1] = pair[0];
	pair[0] = cached;
	return displaced;
}

static NEVER_INLINE void grow_cache(struct location_cache *cache)
{
	struct location_cache old = *cache;

	*cache = location_cache_create(2 * location_cache_size(&old));
	for (size_t i = 0; i < location_cache_size(&old); i++)
		for (int age = 1; age >= 0; age--)
			if (old.pairs[i][age].entry)
				put_in_cache(*cache, old.pairs[i][age]);
	free(old.pairs);
}

/*
 * The cache grows only while processes displace their own addresses. What short processes leave
 * behind is never asked for again, and room for it would crowd the CPU's cache.
 */
static void cache_location(struct machine *machine, unsigned mode, uint64_t address, uint64_t tag,
			   uint32_t location)
{
	enum { PAIRS_MAX = 1 << 14, PAIRS_PER_CONFLICT = 16 };
	struct location_cache *cache = machine_cache(machine, mode);
	uint64_t displaced = put_in_cache(
		*cache, (struct cached_location){ .address = address,
						  .entry = tag << LOCATION_ID_BITS | location });
	size_t size = location_cache_size(cache);

	cache->conflicts += (displaced >> LOCATION_ID_BITS | SITE_KINDS) == (tag | SITE_KINDS);
	if (cache->conflicts > size / PAIRS_PER_CONFLICT &&
	    size < MIN(machine->catalog.limit / 4, PAIRS_MAX))
		grow_cache(cache);
}

uint32_t machine_locate_anew(struct machine *machine, const struct process *context, unsigned mode,
			     uint64_t address, unsigned kind)
{
	const struct mapping *mapping = context ? process_mapping(context, address) : NULL;
	struct site site = { .flags = kind };

	if (mapping) {
		site.module = module_in(&machine->catalog, context, mapping->module);
		site.offset = site.linked_address = address - mapping->start + mapping->offset;
		name_from_recording(machine, context, address, &site);
	} else if (context && machine->last_loss.lifetime == MAPPING_LOADED) {
		note_distrusted(machine, context, address);
	}
	uint32_t location = catalog_add_location(
		&machine->catalog,
		&(struct location){ .address = address,
				    .site = catalog_add_site(&machine->catalog, &site),
				    .mode = mode });

	if (!mapping || mapping->module->kind == MODULE_DATA)
		machine->fragile_until = machine->versions;
	if (context)
		cache_location(machine, mode, address, location_tag(context, kind), location);
	return location;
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
