/* The part of resolver.h that finds which binary a module is. */
#include "resolve/resolver.h"

#include "resolve/find/identity.h"
#include "symtab/running_kernel.h"

void resolver_init(struct resolver *resolver, struct machine *machine,
		   const struct search_options *options, struct report *report)
{
	*resolver = (struct resolver){ .machine = machine,
				       .style = options->no_demangle  ? NAMES_MANGLED
						: options->signatures ? NAMES_WITH_SIGNATURES
								      : NAMES_PLAIN,
				       .kernels.finder = &resolver->finder,
				       .generated.machine = machine };
	finder_init(&resolver->finder, options, report);
}

/* Closes the binaries that have not been used since `resets`, and forgets the catalog's ids. */
static void forget(struct resolver *resolver, unsigned resets)
{
	struct map all = resolver->binaries;

	resolver->binaries = (struct map){};
	for (struct map_entry *entry = NULL; (entry = map_next(&all, entry));) {
		if (((struct binary *)entry->pointer)->last_used >= resets)
			map_put(&resolver->binaries, entry->a, entry->b, entry->value);
		else
			binary_destroy(entry->pointer);
	}
	map_release(&all);
	vec_each(binary, &resolver->overwritten)
		binary_destroy(*binary);
	vec_release(&resolver->overwritten);
	map_release(&resolver->strings);
	vec_release(&resolver->modules);
	generated_code_release(&resolver->generated);
}

void resolver_release(struct resolver *resolver)
{
	forget(resolver, UINT32_MAX);
	kernel_symbols_release(&resolver->kernels);
	finder_release(&resolver->finder);
	buffer_release(&resolver->name);
	vec_release(&resolver->frames);
}

static bool samples_kernel(const struct catalog *catalog, uint32_t host)
{
	vec_each(event, &catalog->events)
		if (event->host == host && !event->attr.exclude_kernel &&
		    !event_is_software(event, PERF_COUNT_SW_DUMMY))
			return true;
	return false;
}

void resolver_reset(struct resolver *resolver)
{
	forget(resolver, resolver->resets++);
}

void resolver_prefetch(struct resolver *resolver, const struct sideband *sideband)
{
	const struct catalog *catalog = &resolver->machine->catalog;

	if (sideband->kind != SIDEBAND_MAP || !starts_with(sideband->name, KERNEL_MAPPING_NAME))
		return;
	uint32_t id = catalog_thread(catalog, sideband->thread)->host;
	const struct module *image = machine_kernel(resolver->machine, id)->kernel_image.module;

	/* pfx-record, which gives a boot id, brings the kernel's names along. */
	if (image && !catalog_host(catalog, id)->boot_id && samples_kernel(catalog, id))
		kernel_symbols_prefetch(&resolver->kernels, catalog_host(catalog, id), image);
}

/* One module's search. */
struct search {
	struct resolver *resolver;
	const struct module *module;
	const struct host *host;
	struct module_files *files;
	struct file_identity identity;
	bool is_trusted; /* the user named the place, so a file needs no identity */
	bool was_replaced;
};

/*
 * A build is known by its id; without one, by its contents if they are in memory, or
 * by its inode.
 */
static struct map_entry key_of(const struct build_id *id, const struct elf_file *file)
{
	if (id->size)
		return (struct map_entry){ hash_bytes(bytes_of(id->bytes, BUILD_ID_PERF_MAX)) };
	if (file->image.size)
		return (struct map_entry){ hash_bytes(elf_file_bytes(file)) };
	return (struct map_entry){ file->status.st_ino,
				   hash_pair(file->status.st_dev,
					     timespec_ns(file->status.st_mtim)) };
}

static struct binary *binary_for(struct search *search, const struct build_id *id,
				 const struct elf_file *file)
{
	struct resolver *resolver = search->resolver;
	struct map_entry key = key_of(id, file);
	struct binary *binary = map_get_pointer(&resolver->binaries, key.a, key.b);

	if (binary && binary_has_changed(binary))
		vec_push(&resolver->overwritten, TAKE(binary));
	if (!binary) {
		binary = binary_create(&resolver->finder, search->module->path, id);
		map_put_pointer(&resolver->binaries, key.a, key.b, binary);
	}
	binary->last_used = resolver->resets;
	return binary;
}

static bool adopt(struct search *search, struct elf_file *file)
{
	if (!file)
		return false;
	search->files->binary = binary_for(search, &file->build_id, file);
	binary_add_file(search->files->binary, file);
	return true;
}

static bool take_if_recorded(void *context, const char *path)
{
	struct search *search = context;
	const struct file_identity *recorded = &search->identity;
	AUTO_ELF struct elf_file *file = elf_file_open(path);

	if (!file)
		return false;
	enum file_verdict verdict = search->is_trusted && !recorded->build_id.size
					    ? FILE_IS_RECORDED
					    : judge_file(search->host, recorded, file);

	if (verdict == FILE_IS_OTHER || verdict == FILE_IS_UNVERIFIED) {
		search->files->reason =
			verdict == FILE_IS_OTHER ? UNNAMED_OTHER_BUILD : UNNAMED_UNVERIFIED;
		search->was_replaced |= build_id_matches(&recorded->build_id, &file->build_id);
		return false;
	}
	if (verdict == FILE_IS_ASSUMED && !search->resolver->has_assumed) {
		report_notice(
			search->resolver->finder.report,
			"the recording does not say which files it mapped: using those that now "
			"have their paths, such as %s",
			path);
		search->resolver->has_assumed = true;
	}
	return adopt(search, TAKE(file));
}

static bool offer_path(struct search *search, bool is_trusted, const char *format, ...) PRINTF(3);

static bool offer_path(struct search *search, bool is_trusted, const char *format, ...)
{
	AUTO(buffer_release) struct buffer path = {};
	va_list args;

	va_start(args, format);
	buffer_vprintf(&path, format, args);
	va_end(args);
	search->is_trusted = is_trusted;
	return take_if_recorded(search, buffer_string(&path));
}

static bool search_process(struct search *search, const struct process *process)
{
	if (!host_is_this_boot(search->host))
		return false;
	if (offer_path(search, false, "/proc/%d/root%s", process->pid, search->module->path))
		return true;
	for (const struct mapping *mapping = NULL;
	     (mapping = space_next(&process->space, mapping));)
		if (mapping->module == search->module &&
		    offer_path(search, false, "/proc/%d/map_files/%lx-%lx", process->pid,
			       mapping->start, mapping->end))
			return true;
	/*
	 * map_files is for root alone. What is found here may well be another file, without blame.
	 */
	enum unnamed_reason reason = search->files->reason;
	bool is_found = offer_path(search, false, "/proc/%d/exe", process->pid);

	search->files->reason = reason;
	return is_found;
}

static bool search_path(struct search *search, const char *path)
{
	const char *root = search->resolver->finder.options->symfs;

	return path[0] == '/' && ((root && offer_path(search, true, "%s%s", root, path)) ||
				  offer_path(search, false, "%s", path));
}

static bool search_vdso(struct search *search)
{
	const struct build_id *recorded = &search->identity.build_id;
	struct bytes carried = buffer_bytes(&search->host->vdso);
	AUTO_ELF
	struct elf_file *file =
		elf_file_from_bytes("[vdso]", carried.size ? carried : running_kernel_vdso());

	if (!file || search->module->base)
		return false;
	if (recorded->size ? !build_id_matches(recorded, &file->build_id)
			   : !carried.size && !host_is_this_boot(search->host))
		return false;
	return adopt(search, TAKE(file));
}

static bool search_vmlinux(struct search *search)
{
	static const char *const places[][2] = { { "/usr/lib/debug/boot/vmlinux-", "" },
						 { "/usr/lib/debug/lib/modules/", "/vmlinux" },
						 { "/boot/vmlinux-", "" },
						 { "/lib/modules/", "/build/vmlinux" } };
	struct finder *finder = &search->resolver->finder;

	if (finder->options->vmlinux && offer_path(search, true, "%s", finder->options->vmlinux))
		return true;
	if (!search->identity.build_id.size)
		return false;
	for (size_t i = 0; search->host->release && i < COUNT_OF(places); i++)
		if (finder_try(finder, take_if_recorded, search, "%s%s%s", places[i][0],
			       search->host->release, places[i][1]))
			return true;
	return search_path(search, search->module->name);
}

static bool search_build_id(struct search *search)
{
	const struct build_id *id = &search->identity.build_id;
	struct binary *binary =
		id->size && !search->was_replaced ? binary_for(search, id, NULL) : NULL;

	if (binary && binary_layout(binary))
		search->files->binary = binary;
	return search->files->binary;
}

struct binary *resolver_binary(struct resolver *resolver, const struct module *module,
			       const struct process *process)
{
	struct module_files *files = vec_slot(&resolver->modules, module->id);
	struct search search = { resolver, module,
				 catalog_host(&resolver->machine->catalog, module->host), files,
				 module->identity };

	if (files->binary && binary_has_changed(files->binary))
		*files = (struct module_files){};
	bool is_new = !files->has_binary_been_sought, is_found = files->binary;

	if (is_found ||
	    (!is_new && (module->kind != MODULE_FILE || files->sought_in == process->pid)))
		return files->binary;
	search.identity.build_id = *module_build_id(module);
	files->has_binary_been_sought = true;
	files->sought_in = process->pid;
	if (is_new && !module_is_kernel(module))
		files->reason = UNNAMED_MISSING;
	if (module->kind == MODULE_FILE)
		is_found = (is_new && search_path(&search, module->path)) ||
			   (module->path[0] == '/' && search_process(&search, process));
	else if (module->kind == MODULE_VDSO)
		is_found = search_vdso(&search);
	else if (module->kind == MODULE_KERNEL)
		is_found = search_vmlinux(&search);
	else if (module->kind == MODULE_KERNEL_MODULE)
		is_found = search_path(&search, module->path);
	if (!is_found && !(is_new && search_build_id(&search)))
		return NULL;
	files->reason = UNNAMED_STRIPPED;
	if (module->kind == MODULE_FILE)
		binary_fit_layout(files->binary, &process->space, module);
	if (!module->identity.build_id.size && !search.is_trusted && !resolver->has_assumed)
		catalog_module(&resolver->machine->catalog, module->id)->found_id =
			files->binary->build_id;
	return files->binary;
}

enum unnamed_reason resolver_unnamed_reason(struct resolver *resolver, uint32_t module)
{
	return vec_slot(&resolver->modules, module)->reason;
}
