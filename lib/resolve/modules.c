#include "resolve/modules.h"

#include "machine/id_table.h"
#include "os/procfs.h"
#include "resolve/find/identity.h"
#include "symtab/binary_cache.h"
#include "symtab/running_kernel.h"
#include "symtab/vdso32.h"

/* What has been found for one module. */
struct module_state {
	struct binary *binary;
	bool was_sought;
	int32_t sought_in; /* the process whose own view of the files was tried last */
};

struct modules {
	struct catalog *catalog;
	struct finder *finder;
	ID_TABLE(struct module_state) states;

	/* The binaries by key_of(): those used since modules_close_unused(), and the others. */
	struct map used, unused;
	VEC(struct binary *) overwritten; /* callers may still point into these */
	bool has_assumed;		  /* a file was used for no reason but its path */
};

struct modules *modules_create(struct catalog *catalog, struct finder *finder)
{
	struct modules *modules = xcalloc(1, sizeof(*modules));

	*modules = (struct modules){ .catalog = catalog, .finder = finder };
	return modules;
}

static void destroy_binary(void *binary)
{
	binary_destroy(binary);
}

void modules_destroy(struct modules *modules, struct job_pool *pool)
{
	if (!modules)
		return;
	AUTO_FREE struct job *jobs = xcalloc(modules->used.count, sizeof(*jobs));
	size_t count = 0;

	for (struct map_entry *entry = NULL; (entry = map_next(&modules->used, entry));)
		job_start(&jobs[count++], pool, destroy_binary, entry->pointer);
	while (count)
		job_finish(&jobs[--count]);
	map_release(&modules->used);
	modules_close_unused(modules);
	id_table_release(&modules->states);
	free(modules);
}

void modules_close_unused(struct modules *modules)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&modules->unused, entry));)
		binary_destroy(entry->pointer);
	map_release(&modules->unused);
	modules->unused = modules->used;
	modules->used = (struct map){};
	vec_each(binary, &modules->overwritten)
		binary_destroy(*binary);
	vec_release(&modules->overwritten);
}

/* The search for one module's binary. */
struct search {
	struct modules *modules;
	const struct module *module;
	const struct host *host;
	struct file_identity identity;
	bool is_trusted; /* the user named the place that is being tried */

	struct binary *binary;
	enum unnamed_reason reason;
	bool has_stale_id; /* perf listed the build id of a file that came after the mapped one */
};

/*
 * A build is known by its id, or else by its contents if they are in memory, or else by its inode.
 */
static struct map_entry key_of(const struct build_id *id, const struct elf_file *file)
{
	if (id->size)
		return (struct map_entry){ .a = build_id_hash(id) };
	if (file->image.size)
		return (struct map_entry){ .a = hash_bytes(elf_file_bytes(file)) };
	return (struct map_entry){
		.a = file->status.st_ino,
		.b = hash_pair(file->status.st_dev, timespec_ns(file->status.st_ctim)),
	};
}

static struct binary *binary_for(struct search *search, const struct build_id *id,
				 const struct elf_file *file)
{
	struct modules *modules = search->modules;
	struct map_entry key = key_of(id, file);
	struct binary *binary = map_get_pointer(&modules->unused, key.a, key.b);

	if (binary)
		map_remove(&modules->unused, key.a, key.b);
	else
		binary = map_get_pointer(&modules->used, key.a, key.b);
	if (binary && binary_has_changed(binary))
		vec_push(&modules->overwritten, TAKE(binary));
	if (!binary)
		binary = binary_create(modules->finder, search->module->path, id);
	map_put_pointer(&modules->used, key.a, key.b, binary);
	return binary;
}

static bool adopt(struct search *search, struct elf_file *file)
{
	if (!file)
		return false;
	search->binary = binary_for(search, &file->build_id, file);
	binary_add_file(search->binary, file);
	return true;
}

static enum file_verdict judge(const struct search *search, const struct elf_file *file)
{
	if (search->is_trusted && !search->identity.build_id.size)
		return FILE_IS_RECORDED;
	enum file_verdict verdict = judge_file(search->host, &search->identity, file);

	return search->is_trusted && verdict == FILE_MAY_HAVE_CHANGED ? FILE_IS_RECORDED : verdict;
}

static bool take_if_recorded(void *context, const char *path)
{
	struct search *search = context;
	AUTO_ELF struct elf_file *file = elf_file_open(path);

	if (!file)
		return false;
	enum file_verdict verdict = judge(search, file);

	if (verdict != FILE_IS_RECORDED && verdict != FILE_IS_ASSUMED) {
		search->reason = verdict == FILE_IS_OTHER	 ? UNNAMED_OTHER_BUILD
				 : verdict == FILE_IS_UNVERIFIED ? UNNAMED_UNVERIFIED
								 : UNNAMED_MAY_HAVE_CHANGED;
		search->has_stale_id |=
			build_id_matches(&search->identity.build_id, &file->build_id);
		return false;
	}
	if (verdict == FILE_IS_ASSUMED && !search->modules->has_assumed) {
		report_notice(
			finder_report(search->modules->finder),
			"the recording does not say which files it mapped: using those that now "
			"have their paths, such as %s",
			path);
		search->modules->has_assumed = true;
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
	if (search->module->path[0] != '/' || !host_is_this_boot(search->host))
		return false;
	AUTO_FREE char *in_root = procfs_path_in_root(process->pid, search->module->path);

	if (offer_path(search, false, "%s", in_root))
		return true;
	for (const struct mapping *mapping = NULL;
	     (mapping = space_next(&process->space, mapping));) {
		if (mapping->module != search->module)
			continue;
		AUTO_FREE char *mapped =
			procfs_path_of_mapping(process->pid, mapping->start, mapping->end);

		if (offer_path(search, false, "%s", mapped))
			return true;
	}
	/* Only root may use map_files. This is often another file, which is no reason to report. */
	enum unnamed_reason reason = search->reason;
	bool is_found = offer_path(search, false, "/proc/%d/exe", process->pid);

	search->reason = reason;
	return is_found;
}

static bool search_path(struct search *search, const char *path)
{
	const char *root = finder_options(search->modules->finder)->symfs;

	return path[0] == '/' && ((root && offer_path(search, true, "%s%s", root, path)) ||
				  offer_path(search, false, "%s", path));
}

static bool search_vdso(struct search *search)
{
	const struct build_id *recorded = &search->identity.build_id;
	bool is_32_bit = search->module->base;
	struct bytes carried =
		buffer_bytes(is_32_bit ? &search->host->vdso32 : &search->host->vdso);
	AUTO_ELF struct elf_file *file =
		carried.size ? elf_file_from_bytes("[vdso]", carried)
		: is_32_bit  ? vdso32_open()
			     : elf_file_from_bytes("[vdso]", running_kernel_vdso());

	if (!file)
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
	struct finder *finder = search->modules->finder;

	if (finder_options(finder)->vmlinux &&
	    offer_path(search, true, "%s", finder_options(finder)->vmlinux))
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
		id->size && !search->has_stale_id ? binary_for(search, id, NULL) : NULL;

	if (binary && binary_layout(binary))
		search->binary = binary;
	return search->binary;
}

/* A binary with a build id is sought in the cache with its debug files, by search_build_id(). */
static bool search_kept_by_checksum(struct search *search)
{
	struct build_id key = binary_cache_key(&(struct build_id){},
					       recorded_checksum(search->host, &search->identity));
	AUTO_FREE char *path = key.size ? binary_cache_find(&key) : NULL;

	return path && offer_path(search, false, "%s", path);
}

/* Tries the places that are the same for every process, and this process's own files. */
static bool search_everywhere(struct search *search, const struct process *process)
{
	const char *path = search->module->path;

	switch (search->module->kind) {
	case MODULE_FILE:
		return search_path(search, path) || search_process(search, process) ||
		       search_kept_by_checksum(search);
	case MODULE_VDSO:
		return search_vdso(search);
	case MODULE_KERNEL:
		return search_vmlinux(search);
	case MODULE_KERNEL_MODULE:
		return search_path(search, path);
	default:
		return false;
	}
}

struct binary *modules_find_binary(struct modules *modules, const struct module *module,
				   const struct process *process, enum unnamed_reason *reason)
{
	struct module_state *state = id_table_slot(&modules->states, modules->catalog, module->id);

	if (state->binary && binary_has_changed(state->binary))
		*state = (struct module_state){};
	bool is_new = !state->was_sought;

	if (state->binary ||
	    (!is_new && (module->kind != MODULE_FILE || state->sought_in == process->pid)))
		return state->binary;
	struct search search = {
		.modules = modules,
		.module = module,
		.host = catalog_host(modules->catalog, module->host),
		.identity = module->identity,
		.reason = is_new && !module_is_kernel(module) ? UNNAMED_MISSING : *reason,
	};

	search.identity.build_id = *module_build_id(module);
	bool is_found = is_new ? search_everywhere(&search, process) || search_build_id(&search)
			       : search_process(&search, process);

	*state = (struct module_state){ .binary = search.binary,
					.was_sought = true,
					.sought_in = process->pid };
	*reason = is_found ? UNNAMED_STRIPPED : search.reason;
	if (!is_found)
		return NULL;
	if (module->kind == MODULE_FILE)
		binary_fit_layout(search.binary, &process->space, module);
	if (!module->identity.build_id.size && !search.is_trusted && !modules->has_assumed)
		catalog_module(modules->catalog, module->id)->found_id =
			*binary_build_id(search.binary);
	return search.binary;
}
