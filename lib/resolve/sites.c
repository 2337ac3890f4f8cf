/* The part of resolver.h that finds what a binary says about a site. */
#include "resolve/resolver.h"

#include "machine/locate.h"

static uint32_t add_name(struct resolver *resolver, const char *mangled, bool is_stub)
{
	uint32_t id = map_get(&resolver->strings, (uintptr_t)mangled, is_stub);

	if (id || !mangled || !*mangled)
		return id;
	resolver->name.size = 0;
	demangle(mangled, resolver->style, &resolver->name);
	if (is_stub)
		buffer_add_string(&resolver->name, "@plt");
	id = strings_add(&resolver->machine->catalog.strings, buffer_bytes(&resolver->name));
	if (id)
		map_put(&resolver->strings, (uintptr_t)mangled, is_stub, id);
	return id;
}

/* Of several names for one function, perf shows the one that ranks highest here, or the first. */
static uint64_t rank(struct resolver *resolver, const struct table_symbol *symbol)
{
	struct bytes name = strings_bytes(&resolver->machine->catalog.strings,
					  add_name(resolver, symbol->name, symbol->is_plt));
	uint64_t underscores = MIN(strspn((const char *)name.data, "_"), 0xff);

	return (uint64_t)(symbol->binding != STB_WEAK) << 42 |
	       (uint64_t)(symbol->binding == STB_GLOBAL) << 41 | (0xff - underscores) << 32 |
	       name.size;
}

static const struct table_symbol *choose_alias(struct resolver *resolver, struct aliases aliases,
					       uint64_t address)
{
	const struct table_symbol *best = NULL;

	for (const struct table_symbol *symbol = aliases.symbols; aliases.count--; symbol++)
		if (address < symbol->end &&
		    (!best || rank(resolver, symbol) > rank(resolver, best)))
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
		&(struct symbol){ add_name(resolver, symbol->name, symbol->is_plt), symbol->binding,
				  symbol->start - shift, symbol->end - shift });
}

static void name_from_table(struct resolver *resolver, struct site *site,
			    const struct symbol_table *table)
{
	uint64_t address = site->linked_address;
	bool is_return = site->flags & SITE_RETURN;
	struct aliases aliases = symbol_table_find_code(table, address, is_return);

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
	struct module_files *files = vec_slot(&resolver->modules, module->id);
	const struct module *image =
		module->kind == MODULE_KERNEL
			? module
			: machine_kernel(machine, module->host)->kernel_image.module;

	if (!files->has_table_been_sought && image) {
		files->kernel = kernel_symbols_find(&resolver->kernels,
						    catalog_host(&machine->catalog, module->host),
						    image, module);
		files->reason = files->kernel.is_hidden ? UNNAMED_KERNEL_HIDDEN
				: files->kernel.symbols && files->kernel.symbols->is_cut
					? UNNAMED_CUT_LINE
					: UNNAMED_KERNEL_MISSING;
	}
	files->has_table_been_sought = true;
	uint64_t address = site->offset + files->kernel.shift;
	struct table_symbol symbol;

	if (files->kernel.symbols &&
	    kallsyms_find(files->kernel.symbols, address, site->flags & SITE_RETURN, &symbol))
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
	struct module_files *files = vec_slot(&resolver->modules, module->id);

	if (!files->image_reference)
		files->image_reference =
			symbol_table_find_name(binary_symbols(binary), module->path);
	if (!files->image_reference || !module->base)
		return false;
	site->linked_address = site->offset - module->base + files->image_reference->start;
	return true;
}

static struct source_line add_line(struct resolver *resolver, const struct source_frame *frame)
{
	return (struct source_line){
		frame->path ? catalog_add_string(&resolver->machine->catalog, frame->path) : 0,
		frame->line
	};
}

static void add_source(struct resolver *resolver, struct debug_info *info, struct site *site,
		       unsigned wanted)
{
	struct catalog *catalog = &resolver->machine->catalog;
	source_frames *frames = &resolver->frames;

	debug_info_find(info, site->linked_address - site_step_back(site), wanted & SITE_INLINED,
			wanted & SITE_LINED, frames);
	/* What another host's debug files gave is worth more than nothing. */
	if (frames->count == 1 && (site->inline_count || !frames->items[0].path))
		return;
	site->line = add_line(resolver, &vec_last(frames));
	site->first_inline = catalog->inlines.count;
	site->inline_count = frames->count - 1;
	for (size_t i = 0; i < site->inline_count; i++)
		vec_push(&catalog->inlines,
			 (struct inline_frame){ add_name(resolver, frames->items[i].name, false),
						add_line(resolver, &frames->items[i]) });
}

void resolver_describe(struct resolver *resolver, struct site *site, unsigned wanted,
		       const struct process *process)
{
	const struct catalog *catalog = &resolver->machine->catalog;
	const struct module *module = site_module(catalog, site);

	wanted |= site->flags & (SITE_LINED | SITE_INLINED);
	bool needs_source = ((wanted & SITE_LINED) && !site_innermost_line(catalog, site).file) ||
			    ((wanted & SITE_INLINED) && !site->inline_count);

	site->flags |= wanted;
	if (!module || module->kind == MODULE_JIT || module->kind == MODULE_DATA)
		return;
	if (!site->symbol && module_is_kernel(module) && !resolver->finder.options->vmlinux)
		name_from_kallsyms(resolver, site, module);
	if (site->symbol && !needs_source)
		return;

	struct binary *binary = resolver_binary(resolver, module, process);

	if (binary && link_address(resolver, binary, module, site)) {
		if (!site->symbol)
			name_from_table(resolver, site, binary_symbols(binary));
		if (needs_source && binary_debug_info(binary))
			add_source(resolver, binary->debug_info, site, wanted);
	} else if (!site->symbol && module_is_kernel(module)) {
		name_from_kallsyms(resolver, site, module);
	}
}

void resolver_name_generated(struct resolver *resolver, struct site *site, uint64_t time)
{
	struct catalog *catalog = &resolver->machine->catalog;

	if (site->symbol)
		return;
	const struct code_name *name =
		generated_code_find(&resolver->generated, site, time,
				    &vec_slot(&resolver->modules, site->module)->reason);

	if (name)
		site->symbol = catalog_add_code_name(catalog, name, 0);
}
