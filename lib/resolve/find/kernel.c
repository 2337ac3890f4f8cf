#include "resolve/find/kernel.h"

#include <unistd.h>

#include "os/file.h"
#include "os/thread.h"
#include "resolve/find/identity.h"
#include "symtab/kallsyms_cache.h"
#include "symtab/running_kernel.h"

/* A list of symbols that a thread reads. Only the atomic fields are shared until it is joined. */
struct kallsyms_file {
	char *path;
	bool is_to_be_cached;
	struct kallsyms symbols;
	struct os_thread loader;
	atomic_bool stop, is_loaded;
};

struct kernel_symbols {
	const char *given_path;
	VEC(struct kallsyms_file *) files;
	struct kallsyms cached; /* the running kernel's image, if kallsyms_cache.h has it */
	bool has_tried_cache;
};

static void *load_file(void *context)
{
	struct kallsyms_file *file = context;

	if (kallsyms_load(&file->symbols, file->path, &file->stop) && file->is_to_be_cached)
		kallsyms_cache_store(&file->symbols);
	file->is_loaded = true;
	return NULL;
}

static struct kallsyms_file *start_loading(struct kernel_symbols *kernels, const char *path)
{
	vec_each(known, &kernels->files)
		if (!strcmp((*known)->path, path))
			return *known;
	struct kallsyms_file *file = xcalloc(1, sizeof(*file));

	file->path = xstrdup(path);
	file->is_to_be_cached = !kernels->cached.entries.count && !strcmp(path, PROC_KALLSYMS);
	if (!os_thread_try_start(&file->loader, load_file, file))
		load_file(file);
	vec_push(&kernels->files, file);
	return file;
}

static const struct kallsyms *finish_loading(struct kallsyms_file *file)
{
	os_thread_join(&file->loader);
	return &file->symbols;
}

struct kernel_symbols *kernel_symbols_create(const char *given_path)
{
	struct kernel_symbols *kernels = xcalloc(1, sizeof(*kernels));

	kernels->given_path = given_path;
	return kernels;
}

void kernel_symbols_destroy(struct kernel_symbols *kernels)
{
	if (!kernels)
		return;
	vec_each(file, &kernels->files) {
		(*file)->stop = true;
		finish_loading(*file);
		kallsyms_release(&(*file)->symbols);
		free((*file)->path);
		free(*file);
	}
	vec_release(&kernels->files);
	kallsyms_release(&kernels->cached);
	free(kernels);
}

static bool is_running(const struct host *host, const struct module *image)
{
	struct build_id running = running_kernel_build_id(NULL);

	if (image->identity.build_id.size && running.size)
		return build_id_matches(&image->identity.build_id, &running);
	return host_is_this_boot(host);
}

static bool take_if_present(void *slot, const char *path)
{
	if (!access(path, R_OK))
		*(char **)slot = xstrdup(path);
	return *(char **)slot;
}

static char *choose_path(const struct kernel_symbols *kernels, const struct host *host,
			 const struct module *image)
{
	char *cached = NULL;

	if (kernels->given_path)
		return xstrdup(kernels->given_path);
	if (is_running(host, image))
		return xstrdup(PROC_KALLSYMS);
	finder_try_cache(&image->identity.build_id, "kallsyms", take_if_present, &cached);
	return cached;
}

static bool is_cached(struct kernel_symbols *kernels, const char *path)
{
	if (strcmp(path, PROC_KALLSYMS) != 0)
		return false;
	if (!kernels->has_tried_cache)
		kallsyms_cache_load(&kernels->cached);
	kernels->has_tried_cache = true;
	return kernels->cached.entries.count;
}

void kernel_symbols_prefetch(struct kernel_symbols *kernels, const struct host *host,
			     const struct module *image)
{
	AUTO_FREE char *path = choose_path(kernels, host, image);

	if (path && !is_cached(kernels, path))
		start_loading(kernels, path);
}

bool kernel_symbols_are_loading(const struct kernel_symbols *kernels)
{
	vec_each(file, &kernels->files)
		if (!(*file)->is_loaded)
			return true;
	return false;
}

/* A module may have been unloaded since, and another put in its place. */
static bool is_still_loaded(const struct module *module)
{
	AUTO_FREE char *bracketed = module_short_name(module);
	AUTO_FREE char *name = xasprintf("%.*s", (int)strcspn(bracketed + 1, "]"), bracketed + 1);
	struct build_id loaded = running_kernel_build_id(name);
	AUTO_FREE char *text = file_read_text("/sys/module/%s/sections/.text", name);

	if (module->identity.build_id.size &&
	    !build_id_matches(&module->identity.build_id, &loaded))
		return false;
	return text ? strtoull(text, NULL, 16) - module->base < 64 * KIB : loaded.size;
}

struct kernel_table kernel_symbols_find(struct kernel_symbols *kernels, const struct host *host,
					const struct module *image, const struct module *module)
{
	AUTO_FREE char *path = choose_path(kernels, host, image);
	bool is_given = kernels->given_path;

	if (!path)
		return (struct kernel_table){};
	const struct kallsyms *symbols = is_cached(kernels, path) && module == image
						 ? &kernels->cached
						 : finish_loading(start_loading(kernels, path));
	uint64_t reference = image->base ? kallsyms_address_of(symbols, image->path) : 0;
	/* Each boot puts the kernel somewhere else, and its modules anywhere. */
	uint64_t shift = reference ? reference - image->base : 0;
	bool is_same_boot = !shift && !strcmp(path, PROC_KALLSYMS) && host_is_this_boot(host);

	if (!symbols->entries.count)
		return (struct kernel_table){ .is_hidden = !is_given };
	if (module != image)
		return (is_given && !shift) || (is_same_boot && is_still_loaded(module))
			       ? (struct kernel_table){ .symbols = symbols, .shift = module->base }
			       : (struct kernel_table){};
	if (is_given || is_same_boot || (reference && image->identity.build_id.size))
		return (struct kernel_table){ .symbols = symbols, .shift = shift };
	return (struct kernel_table){};
}
