#include "resolve/find/finder.h"

#include <fts.h>
#include <unistd.h>

#include "base/intern.h"
#include "symtab/binary_cache.h"

struct finder {
	const struct search_options *options;
	struct report *report;
	struct downloader *downloader; /* NULL if the search is offline */

	/* The files under --debug-dir, which are listed when the first is needed. */
	bool has_index;
	struct strings indexed_paths;
	struct map index; /* a path's id, by the hash of its build id and a running number */
};

static struct error *check_path(const char *option, const char *path)
{
	return path && access(path, R_OK) ? error_errno("%s: cannot read %s", option, path) : NULL;
}

struct error *search_options_check(const struct search_options *options)
{
	vec_each(directory, &options->debug_directories)
		TRY(check_path("--debug-dir", *directory));
	TRY(check_path("--symfs", options->symfs));
	TRY(check_path("--kallsyms", options->kallsyms));
	return check_path("--vmlinux", options->vmlinux);
}

void search_options_release(struct search_options *options)
{
	vec_release(&options->debug_directories);
}

struct finder *finder_create(const struct search_options *options, struct report *report)
{
	struct finder *finder = xcalloc(1, sizeof(*finder));

	*finder = (struct finder){
		.options = options,
		.report = report,
		.downloader = options->is_offline ? NULL : downloader_create(report),
	};
	return finder;
}

void finder_destroy(struct finder *finder)
{
	if (!finder)
		return;
	downloader_destroy(finder->downloader);
	strings_release(&finder->indexed_paths);
	map_release(&finder->index);
	free(finder);
}

const struct search_options *finder_options(const struct finder *finder)
{
	return finder->options;
}

struct report *finder_report(const struct finder *finder)
{
	return finder->report;
}

bool finder_try(const struct finder *finder, path_taker *take, void *context, const char *format,
		...)
{
	AUTO(buffer_release) struct buffer path = {};
	const char *root = finder->options->symfs;
	va_list args;

	if (root)
		buffer_printf(&path, "%s/", root);
	size_t root_length = path.size;

	va_start(args, format);
	buffer_vprintf(&path, format, args);
	va_end(args);
	return (root && take(context, buffer_string(&path))) ||
	       take(context, buffer_string(&path) + root_length);
}

bool finder_try_cache(const struct build_id *id, const char *name, path_taker *take, void *context)
{
	struct build_id_text text = build_id_text(id);
	const char *directory = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");

	if (!id->size || (!directory && !home))
		return false;
	AUTO_FREE char *path = xasprintf("%s%s/.build-id/%.2s/%s/%s", directory ?: home,
					 directory ? "" : "/.debug", text.hex, text.hex + 2, name);

	return take(context, path);
}

static void index_file(struct finder *finder, const char *path)
{
	AUTO_ELF struct elf_file *file = elf_file_open(path);
	uint64_t count = 0;

	if (!file || !file->build_id.size)
		return;
	while (map_get(&finder->index, build_id_hash(&file->build_id), count))
		count++;
	map_put(&finder->index, build_id_hash(&file->build_id), count,
		strings_add(&finder->indexed_paths, bytes_of_string(path)));
}

static void index_directory(struct finder *finder, const char *directory)
{
	/* Build systems leave trees of links to files. Links to directories are not followed. */
	FTS *walk = fts_open((char *[]){ (char *)directory, NULL },
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, NULL);

	if (!walk)
		return;
	for (FTSENT *entry; (entry = fts_read(walk));)
		if (entry->fts_info == FTS_F || entry->fts_info == FTS_SL)
			index_file(finder, entry->fts_path);
	fts_close(walk);
}

static bool try_debug_directories(struct finder *finder, const struct build_id *id,
				  path_taker *take, void *context)
{
	for (size_t i = 0; !finder->has_index && i < finder->options->debug_directories.count; i++)
		index_directory(finder, finder->options->debug_directories.items[i]);
	finder->has_index = true;
	for (uint64_t count = 0, path; (path = map_get(&finder->index, build_id_hash(id), count));
	     count++)
		if (take(context, strings_get(&finder->indexed_paths, path)))
			return true;
	return false;
}

static bool try_kept_binary(const struct build_id *id, path_taker *take, void *context)
{
	AUTO_FREE char *path = binary_cache_find(id);

	return path && take(context, path);
}

bool finder_try_build_id(struct finder *finder, const struct build_id *id, path_taker *take,
			 void *context)
{
	struct build_id_text text = build_id_text(id);

	return id->size &&
	       (finder_try(finder, take, context, DEBUG_FILE_PATH, text.hex, text.hex + 2) ||
		try_kept_binary(id, take, context) || finder_try_cache(id, "elf", take, context) ||
		finder_try_cache(id, "debug", take, context) ||
		finder_try_cache(id, "vdso", take, context) ||
		try_debug_directories(finder, id, take, context));
}

bool finder_try_download(struct finder *finder, enum download what, const struct build_id *id,
			 const char *name, path_taker *take, void *context)
{
	if (!finder->downloader)
		return false;
	AUTO_FREE char *path = downloader_fetch(finder->downloader, what, id, name);

	return path && take(context, path);
}
