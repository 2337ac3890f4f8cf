#include "resolve/kernel.h"

#include <unistd.h>

#include "base/file.h"
#include "resolve/identity.h"
#include "resolve/kernel_cache.h"

static void *load(void *context)
{
	struct kallsyms_file *file = context;
	AUTO(buffer_release) struct buffer text = {};

	if (kallsyms_load(&file->table, file->path, &file->stop,
			  file->is_to_be_cached ? &text : NULL) &&
	    text.size && file->table.symbols.count)
		kernel_cache_store(buffer_bytes(&text));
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
	file->is_to_be_cached = !kernels->cached && !strcmp(path, PROC_KALLSYMS);
	file->is_loading = !pthread_create(&file->loader, NULL, load, file);
	if (!file->is_loading)
		load(file);
	vec_push(&kernels->files, file);
	return file;
}

static const struct symbol_table *finish_loading(struct kallsyms_file *file)
{
	if (file->is_loading)
		pthread_join(file->loader, NULL);
	file->is_loading = false;
	return &file->table;
}

void kernel_symbols_release(struct kernel_symbols *kernels)
{
	vec_each(file, &kernels->files) {
		(*file)->stop = true;
		finish_loading(*file);
		symbol_table_release(&(*file)->table);
		free((*file)->path);
		free(*file);
	}
	vec_release(&kernels->files);
	free(kernels->cached);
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

	if (kernels->finder->options->kallsyms)
		return xstrdup(kernels->finder->options->kallsyms);
	if (is_running(host, image))
		return xstrdup(PROC_KALLSYMS);
	finder_try_cache(&image->identity.build_id, "kallsyms", take_if_present, &cached);
	return cached;
}

/* Where the image's symbols are the quickest to read. */
static const char *quickest(struct kernel_symbols *kernels, const char *path)
{
	if (strcmp(path, PROC_KALLSYMS) != 0)
		return path;
	if (!kernels->files.count && !kernels->cached)
		kernels->cached = kernel_cache_find();
	return kernels->cached ?: path;
}

void kernel_symbols_prefetch(struct kernel_symbols *kernels, const struct host *host,
			     const struct module *image)
{
	AUTO_FREE char *path = choose_path(kernels, host, image);

	if (path)
		start_loading(kernels, quickest(kernels, path));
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
	AUTO_FREE char *path = xasprintf("/sys/module/%s/sections/.text", name);
	AUTO_FREE char *text = file_read_text(path);

	if (module->identity.build_id.size &&
	    !build_id_matches(&module->identity.build_id, &loaded))
		return false;
	return text ? strtoull(text, NULL, 16) - module->base < 64 * KIB : loaded.size;
}

struct kernel_table kernel_symbols_find(struct kernel_symbols *kernels, const struct host *host,
					const struct module *image, const struct module *module)
{
	AUTO_FREE char *path = choose_path(kernels, host, image);
	bool is_given = kernels->finder->options->kallsyms;

	if (!path)
		return (struct kernel_table){};
	const char *image_path = quickest(kernels, path);
	const struct symbol_table *table =
		finish_loading(start_loading(kernels, module == image ? image_path : path));
	const struct table_symbol *reference =
		image->base ? symbol_table_find_name(table, image->path) : NULL;
	/* Each boot puts the kernel somewhere else, and its modules anywhere. */
	uint64_t shift = reference ? reference->start - image->base : 0;
	bool is_same_boot = !shift && !strcmp(path, PROC_KALLSYMS) && host_is_this_boot(host);

	if (!table->symbols.count)
		return (struct kernel_table){ .is_hidden = !is_given };
	if (module != image)
		return (is_given && !shift) || (is_same_boot && is_still_loaded(module))
			       ? (struct kernel_table){ table, module->base }
			       : (struct kernel_table){};
	if (is_given || is_same_boot || (reference && image->identity.build_id.size))
		return (struct kernel_table){ table, shift };
	return (struct kernel_table){};
}
