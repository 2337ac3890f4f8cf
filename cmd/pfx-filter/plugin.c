#include "plugin.h"

#include <dlfcn.h>
#include <link.h>

#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/guard.h"
#include "base/options.h"
#include "tool/perf_folder.h"

void plugin_folders(string_vec *folders)
{
	AUTO_FREE char *program = realpath("/proc/self/exe", NULL);

	vec_push(folders, xstrdup("."));
	if (program)
		vec_push(folders, xasprintf("%.*s../lib/pfx/dlfilters",
					    (int)(basename(program) - program), program));
	vec_push(folders, xasprintf("%s/dlfilters", perf_folder()));
}

/* A name that is in none of the folders is left to dlopen's own search. */
static char *find(const char *name)
{
	AUTO(option_list_release) string_vec folders = {};

	if (!strchr(name, '/'))
		plugin_folders(&folders);
	vec_each(folder, &folders) {
		AUTO_FREE char *path = xasprintf("%s/%s", *folder, name);

		if (!access(path, R_OK))
			return TAKE(path);
	}
	return xstrdup(name);
}

struct call {
	struct plugin *plugin;
	const char *path;
	enum hook hook;
	int result;
};

static inline struct error *call_guarded(struct call *call, const char *function,
					 void (*run)(void *))
{
	struct plugin *plugin = call->plugin;

	plugin->running = function;
	int crash = run_guarded(run, call);

	plugin->running = NULL;
	plugin->sample = NULL;
	plugin->has_crashed |= crash;
	return UNLIKELY(crash)
		       ? error_new("%s crashed in %s: %s", plugin->name, function, strsignal(crash))
		       : NULL;
}

/* A filter that is named twice is loaded from a copy, so that each use has its own variables. */
static void *open_library(const char *path)
{
	void *loaded = dlopen(path, RTLD_NOW | RTLD_NOLOAD);
	AUTO(buffer_release) struct buffer bytes = {};
	struct link_map *map;

	if (!loaded || dlinfo(loaded, RTLD_DI_LINKMAP, &map) || !file_read(map->l_name, &bytes))
		return loaded ?: dlopen(path, RTLD_NOW);
	dlclose(loaded);
	int copy = file_in_memory(
		"filter", buffer_bytes(&bytes)); /* stays open, so that its path stays unique */
	AUTO_FREE char *copy_path = xasprintf("/proc/self/fd/%d", copy);

	return dlopen(copy_path, RTLD_NOW);
}

static void run_load(void *context)
{
	struct call *call = context;

	call->plugin->library = open_library(call->path);
}

/* dlsym() also finds what the filter's own libraries define, and "start" is a common name. */
static void *own_symbol(void *library, const char *name)
{
	void *symbol = dlsym(library, name);
	struct link_map *own, *home;
	Dl_info info;

	return symbol && !dlinfo(library, RTLD_DI_LINKMAP, &own) &&
			       dladdr1(symbol, &info, (void **)&home, RTLD_DL_LINKMAP) &&
			       home == own
		       ? symbol
		       : NULL;
}

struct error *plugin_load(struct plugin *plugin, const struct perf_dlfilter_fns *functions)
{
	AUTO_FREE char *path = find(plugin->name);

	TRY(call_guarded(&(struct call){ plugin, path }, "its constructors", run_load));
	if (!plugin->library)
		return error_new(
			"cannot load %s: %s (a recording goes after -i; see also --list-dlfilters)",
			plugin->name, dlerror());
	struct perf_dlfilter_fns *table = dlsym(plugin->library, "perf_dlfilter_fns");

	if (table)
		*table = *functions;
	plugin->start = own_symbol(plugin->library, "start");
	plugin->stop = own_symbol(plugin->library, "stop");
	plugin->hooks[HOOK_EARLY] = dlsym(plugin->library, "filter_event_early");
	plugin->hooks[HOOK_LATE] = dlsym(plugin->library, "filter_event");
	vec_push(&plugin->arguments, NULL);
	return NULL;
}

static void run_start(void *context)
{
	struct call *call = context;

	call->result = call->plugin->start(&call->plugin->data, call->plugin);
}

struct error *plugin_start(struct plugin *plugin)
{
	struct call call = { plugin };

	plugin->has_started = true;
	if (plugin->start)
		TRY(call_guarded(&call, "start", run_start));
	return call.result ? error_new("%s failed: start returned %d", plugin->name, call.result)
			   : NULL;
}

static void run_hook(void *context)
{
	struct call *call = context;
	struct plugin *plugin = call->plugin;

	call->result = plugin->hooks[call->hook](plugin->data, plugin->sample, plugin);
}

struct error *plugin_filter(struct plugin *plugin, enum hook hook,
			    const struct perf_dlfilter_sample *sample, bool *is_kept)
{
	const char *function = hook == HOOK_EARLY ? "filter_event_early" : "filter_event";
	struct call call = { plugin, .hook = hook };

	plugin->sample = sample;
	TRY(call_guarded(&call, function, run_hook));
	*is_kept = !call.result;
	return call.result < 0
		       ? error_new("%s failed: %s returned %d", plugin->name, function, call.result)
		       : NULL;
}

static void run_stop(void *context)
{
	struct plugin *plugin = ((struct call *)context)->plugin;

	plugin->stop(plugin->data, plugin);
}

static void run_unload(void *context)
{
	struct stat tasks;

	/* A thread that the filter left running would crash without its code. */
	if (!stat("/proc/self/task", &tasks) && tasks.st_nlink == 3)
		dlclose(((struct call *)context)->plugin->library);
}

struct error *plugin_unload(struct plugin *plugin)
{
	if (plugin->stop && plugin->has_started && !plugin->has_crashed)
		TRY(call_guarded(&(struct call){ plugin }, "stop", run_stop));
	if (plugin->library && !plugin->has_crashed)
		TRY(call_guarded(&(struct call){ plugin }, "its destructors", run_unload));
	return NULL;
}
