#include "resolve/resolver.h"

#include "machine/id_table.h"
#include "machine/locate.h"
#include "resolve/dwarf/debug_info.h"
#include "resolve/find/kernel.h"
#include "resolve/generated.h"
#include "resolve/go_source.h"
#include "resolve/modules.h"

struct module_names {
	enum unnamed_reason reason;

	/* These are for the kernel and its modules. */
	bool has_sought_kallsyms;
	struct kernel_table kernel;
	uint64_t linked_base; /* the address in the vmlinux of the symbol at the module's base */
};

struct resolver {
	struct machine *machine;
	const struct search_options *options;
	enum name_style style;
	struct finder *finder;
	struct modules *modules;
	struct kernel_symbols *kernels;
	struct generated_code *generated;
	struct job_pool *pool;

	ID_TABLE(struct module_names) names; /* by module */
	struct map strings;  /* ids in the catalog, by the address of a name in a binary's tables */
	uint64_t generation; /* of the catalog, when `strings` was last emptied */

	/* These are scratch space. */
	struct buffer name;
	source_frames frames;
};

struct resolver *resolver_create(struct machine *machine, const struct search_options *options,
				 struct report *report)
{
	struct resolver *resolver = xcalloc(1, sizeof(*resolver));

	*resolver = (struct resolver){
		.machine = machine,
		.options = options,
		.style = options->no_demangle  ? NAMES_MANGLED
			 : options->signatures ? NAMES_WITH_SIGNATURES
					       : NAMES_PLAIN,
		.kernels = kernel_symbols_create(options->kallsyms),
		.generated = generated_code_create(machine, report),
		.pool = job_pool_create(),
		.generation = machine->catalog.generation,
	};
	machine->keeps_jvm_names = options->no_demangle;
	resolver->finder = finder_create(options, report);
	resolver->modules = modules_create(&machine->catalog, resolver->finder);
	return resolver;
}

void resolver_destroy(struct resolver *resolver)
{
	if (!resolver)
		return;
	modules_destroy(resolver->modules, resolver->pool);
	job_pool_destroy(resolver->pool);
	kernel_symbols_destroy(resolver->kernels);
	generated_code_destroy(resolver->generated);
	finder_destroy(resolver->finder);
	id_table_release(&resolver->names);
	map_release(&resolver->strings);
	buffer_release(&resolver->name);
	vec_release(&resolver->frames);
	free(resolver);
}

/* Every look-up starts here, so this is where a reset of the catalog is noticed. */
static struct module_names *names_of(struct resolver *resolver, uint32_t module)
{
	const struct catalog *catalog = &resolver->machine->catalog;

	if (resolver->generation != catalog->generation) {
		resolver->generation = catalog->generation;
		map_release(&resolver->strings);
		modules_close_unused(resolver->modules);
		generated_code_clear(resolver->generated);
	}
	return id_table_slot(&resolver->names, catalog, module);
}

static bool samples_kernel(const struct catalog *catalog, uint32_t host)
{
	for (uint32_t id = 1; id < catalog_event_end(catalog); id++) {
		const struct event *event = catalog_event(catalog, id);

		if (event->host == host && !event->attr.exclude_kernel &&
		    !event_is_software(event, PERF_COUNT_SW_DUMMY))
			return true;
	}
	return false;
}

void resolver_prefetch(struct resolver *resolver, const struct sideband *sideband)
{
	const struct catalog *catalog = &resolver->machine->catalog;

	if (sideband->kind != SIDEBAND_MAP || !starts_with(sideband->name, KERNEL_MAPPING_NAME))
		return;
	uint32_t id = catalog_thread(catalog, sideband->thread)->host;
	const struct module *image = machine_kernel(resolver->machine, id)->kernel_image.module;

	/* pfx-record, which gives a boot id, puts the kernel's names in the stream. */
	if (image && !catalog_host(catalog, id)->boot_id && samples_kernel(catalog, id))
		kernel_symbols_prefetch(resolver->kernels, catalog_host(catalog, id), image);
}

bool resolver_is_loading(const struct resolver *resolver)
{
	return job_pool_is_busy(resolver->pool) || kernel_symbols_are_loading(resolver->kernels);
}

struct binary *resolver_binary(struct resolver *resolver, const struct module *module,
			       const struct process *process)
{
	return modules_find_binary(resolver->modules, module, process,
				   &names_of(resolver, module->id)->reason);
}

static uint32_t add_name(struct resolver *resolver, const char *mangled, bool is_stub)
{
	uint32_t id = map_get(&resolver->strings, (uintptr_t)mangled, is_stub);

	if (id || !mangled || !*mangled)
		return id;
	resolver->name.size = 0;
	demangle(mangled, resolver->style, &resolver->name);
	if (is_stub)
		buffer_add_string(&resolver->name, "@plt");
	id = catalog_add_bytes(&resolver->machine->catalog, buffer_bytes(&resolver->name));
	if (id)
		map_put(&resolver->strings, (uintptr_t)mangled, is_stub, id);
	return id;
}

/* Of several names for one function, perf shows the one that ranks highest here, or the first. */
static uint64_t rank(struct resolver *resolver, const struct table_symbol *symbol)
{
	struct bytes name = catalog_bytes(&resolver->machine->catalog,
					  add_name(resolver, symbol->name, symbol->is_plt));
	uint64_t underscores = MIN(strspn((const char *)name.data, "_"), 0xff);

	return (uint64_t)(symbol->binding != STB_WEAK) << 42 |
	       (uint64_t)(symbol->binding == STB_GLOBAL) << 41 | (0xff - underscores) << 32 |
	       name.size;
}

static bool ranks_higher(struct resolver *resolver, const struct table_symbol *symbol,
			 const struct table_symbol *other)
{
	/* An exported function is in .symtab and in .dynsym, and need not be demangled twice. */
	bool is_same = symbol->binding == other->binding && symbol->is_plt == other->is_plt &&
		       !strcmp(symbol->name, other->name);

	return !is_same && rank(resolver, symbol) > rank(resolver, other);
}

static const struct table_symbol *choose_alias(struct resolver *resolver, struct aliases aliases,
					       uint64_t address)
{
	const struct table_symbol *best = NULL;

	for (const struct table_symbol *symbol = aliases.symbols; aliases.count--; symbol++)
		if (address < symbol->end && (!best || ranks_higher(resolver, symbol, best)))
			best = symbol;
	return best;
}

/* `address` is the site's own, in the symbol's terms. */
static void give_symbol(struct resolver *resolver, struct site *site,
			const struct table_symbol *symbol, uint64_t address)
{
	uint64_t shift = address - site->offset;

	site->symbol = catalog_add_symbol(
		&resolver->machine->catalog,
		&(struct symbol){ .name = add_name(resolver, symbol->name, symbol->is_plt),
				  .binding = symbol->binding,
				  .start = symbol->start - shift,
				  .end = symbol->end - shift });
}

static void name_from_symbols(struct resolver *resolver, struct site *site,
			      struct symbol_index *symbols)
{
	uint64_t address = site->linked_address;
	bool is_return = site->flags & SITE_RETURN;
	struct aliases aliases = symbol_index_find(symbols, address, is_return);

	if (!aliases.count)
		return;
	const struct table_symbol *symbol =
		choose_alias(resolver, aliases, MAX(address - is_return, aliases.symbols->start));

	if (symbol)
		give_symbol(resolver, site, symbol, address);
}

static void name_from_kallsyms(struct resolver *resolver, struct site *site,
			       const struct module *module)
{
	struct machine *machine = resolver->machine;
	struct module_names *names = names_of(resolver, module->id);
	const struct module *image =
		module->kind == MODULE_KERNEL
			? module
			: machine_kernel(machine, module->host)->kernel_image.module;

	if (!names->has_sought_kallsyms && image) {
		names->kernel = kernel_symbols_find(resolver->kernels,
						    catalog_host(&machine->catalog, module->host),
						    image, module);
		names->reason = names->kernel.is_hidden ? UNNAMED_KERNEL_HIDDEN
				: names->kernel.symbols && names->kernel.symbols->is_copy
					? UNNAMED_KALLSYMS_INCOMPLETE
					: UNNAMED_KERNEL_MISSING;
	}
	names->has_sought_kallsyms = true;
	uint64_t address = site->offset + names->kernel.shift;
	struct table_symbol symbol;

	if (names->kernel.symbols &&
	    kallsyms_find(names->kernel.symbols, address, site->flags & SITE_RETURN, &symbol))
		give_symbol(resolver, site, &symbol, address);
}

static bool link_address(struct resolver *resolver, struct binary *binary,
			 const struct module *module, struct site *site)
{
	if (module->kind != MODULE_KERNEL) {
		const struct elf_file *layout = binary_layout(binary);

		if (!layout) /* its file has neither code, symbols nor DWARF */
			return false;
		site->flags |= gelf_getclass(layout->elf) == ELFCLASS32 ? SITE_32_BIT : 0;
		return elf_file_address(layout, site->offset, &site->linked_address);
	}
	struct module_names *names = names_of(resolver, module->id);

	if (!names->linked_base) {
		const struct table_symbol *base = symbol_table_find_name(
			symbol_index_table(binary_symbols(binary, NULL)), module->path);

		names->linked_base = base ? base->start : 0;
	}
	if (!names->linked_base || !module->base)
		return false;
	site->linked_address = site->offset - module->base + names->linked_base;
	return true;
}

static struct source_line add_line(struct resolver *resolver, const struct source_frame *frame)
{
	return (struct source_line){
		.file = frame->path ? catalog_add_string(&resolver->machine->catalog, frame->path)
				    : 0,
		.number = frame->line,
		.function_line = frame->function_line,
	};
}

static struct source_query query_for(const struct catalog *catalog, struct debug_info *info,
				     const struct site *site, unsigned wanted)
{
	uint64_t address = site->linked_address - site_step_back(site);

	if (info && site_module(catalog, site)->kind == MODULE_KERNEL_MODULE)
		address = site->symbol ? debug_info_module_address(
						 info, site_name(catalog, site),
						 site->offset - site_step_back(site) -
							 site_symbol(catalog, site)->start)
				       : 0;
	return (struct source_query){ .address = address,
				      .inlines = wanted & SITE_INLINED,
				      .lines = wanted & SITE_LINED };
}

/* Gives a site the frames that have just been found. */
static void add_source(struct resolver *resolver, struct site *site)
{
	struct catalog *catalog = &resolver->machine->catalog;
	source_frames *frames = &resolver->frames;

	/* If this host's files say nothing, what an earlier pass found is kept. */
	if (frames->count == 1 && (site->inline_count || !frames->items[0].path))
		return;
	site->line = add_line(resolver, &vec_last(frames));
	site->inline_count = 0;
	for (size_t i = 0; i + 1 < frames->count; i++)
		catalog_add_inline(catalog, site,
				   (struct inline_frame){
					   .name = add_name(resolver, frames->items[i].name, false),
					   .line = add_line(resolver, &frames->items[i]) });
}

enum outcome {
	DESCRIBED,
	NOT_IN_BINARY, /* the binary is missing, or has no such address */
	LOADING,       /* only if the caller cannot wait */
};

static enum outcome describe_from_binary(struct resolver *resolver, struct site *site,
					 unsigned wanted_source, const struct process *process,
					 bool can_wait)
{
	const struct module *module = site_module(&resolver->machine->catalog, site);
	struct binary *binary = resolver_binary(resolver, module, process);
	struct site described = *site;

	if (!binary || !link_address(resolver, binary, module, &described))
		return NOT_IN_BINARY;
	bool awaits_symbol = !described.symbol && !can_wait && module->kind == MODULE_FILE &&
			     symbol_index_is_loading(binary_symbols(binary, resolver->pool));

	if (!described.symbol && !awaits_symbol)
		name_from_symbols(resolver, &described, binary_symbols(binary, NULL));
	if (!described.symbol && !awaits_symbol && !described.function_start)
		described.function_start = binary_function_start(
			binary, described.linked_address - site_step_back(site));
	struct debug_info *info = wanted_source ? binary_debug_info(binary, resolver->pool,
								    wanted_source & SITE_LINED)
						: NULL;
	const struct go_table *go_table = wanted_source && !info ? binary_go_table(binary) : NULL;
	struct source_query query =
		query_for(&resolver->machine->catalog, info, &described, wanted_source);
	bool is_loading = (info && !can_wait && !debug_info_prepare(info, query)) || awaits_symbol;

	if (!is_loading && (go_table || info)) {
		if (go_table)
			go_source_find(go_table, query, &resolver->frames);
		else
			debug_info_find(info, query, &resolver->frames);
		add_source(resolver, &described);
	}
	/*
	 * Its files are mapped, so what was read while one was being overwritten is not to be used.
	 */
	if (binary_has_changed(binary))
		return NOT_IN_BINARY;
	*site = described;
	return is_loading ? LOADING : DESCRIBED;
}

static bool describe(struct resolver *resolver, struct site *site, unsigned wanted,
		     const struct process *process, bool can_wait)
{
	const struct catalog *catalog = &resolver->machine->catalog;
	const struct module *module = site_module(catalog, site);

	wanted |= site->flags & (SITE_LINED | SITE_INLINED);
	bool needs_source = ((wanted & SITE_LINED) && !site_innermost_line(catalog, site).file) ||
			    ((wanted & SITE_INLINED) && !site->inline_count);

	site->flags |= wanted;
	if (module && module->kind == MODULE_JIT && site->symbol && (wanted & SITE_LINED))
		resolver_name_generated(resolver, site, 0);
	if (!module || module->kind == MODULE_JIT || module->kind == MODULE_DATA)
		return true;
	if (!site->symbol && !can_wait && module->kind == MODULE_KERNEL &&
	    kernel_symbols_are_loading(resolver->kernels))
		return false;
	if (!site->symbol && module_is_kernel(module) && !resolver->options->vmlinux)
		name_from_kallsyms(resolver, site, module);
	if (site->symbol && !needs_source)
		return true;
	enum outcome outcome =
		describe_from_binary(resolver, site, needs_source ? wanted : 0, process, can_wait);

	if (outcome == NOT_IN_BINARY && !site->symbol && module_is_kernel(module))
		name_from_kallsyms(resolver, site, module);
	return outcome != LOADING;
}

void resolver_describe(struct resolver *resolver, struct site *site, unsigned wanted,
		       const struct process *process)
{
	describe(resolver, site, wanted, process, true);
}

bool resolver_try_describe(struct resolver *resolver, struct site *site, unsigned wanted,
			   const struct process *process)
{
	return describe(resolver, site, wanted, process, false);
}

uint64_t resolver_generated_revision(struct resolver *resolver, uint64_t time)
{
	return generated_code_revision(resolver->generated, time);
}

const struct code_name *resolver_name_generated(struct resolver *resolver, struct site *site,
						uint64_t time)
{
	return generated_code_describe(resolver->generated, site, time,
				       &names_of(resolver, site->module)->reason);
}

enum unnamed_reason resolver_unnamed_reason(struct resolver *resolver, uint32_t module)
{
	return names_of(resolver, module)->reason;
}
