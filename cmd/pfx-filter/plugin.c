#include "plugin.h"

#include <dlfcn.h>
#include <link.h>

#include <sys/stat.h>
#include <unistd.h>

#include "os/file.h"
#include "os/guard.h"
#include "tool/perf_directory.h"

void plugin_directories(string_vec *directories)
{
	AUTO_FREE char *program = realpath("/proc/self/exe", NULL);

	vec_push(directories, xstrdup("."));
	if (program)
		vec_push(directories, xasprintf("%.*s../lib/pfx/dlfilters",
						(int)(basename(program) - program), program));
	vec_push(directories, xasprintf("%s/dlfilters", perf_directory()));
}

char *plugin_find(const char *name)
{
	AUTO(string_vec_release) string_vec directories = {};

	if (!strchr(name, '/'))
		plugin_directories(&directories);
	vec_each(directory, &directories) {
		AUTO_FREE char *path = xasprintf("%s/%s", *directory, name);

		if (!access(path, R_OK))
			return TAKE(path);
	}
	return xstrdup(name);
}

struct call {
	struct plugin *plugin;
	const char *path;
	int result;
};

struct error *plugin_crashed(struct plugin *plugin, int signal)
{
	plugin->has_crashed = true;
	return error_new("%s crashed in %s: %s", plugin->name, TAKE(plugin->running),
			 strsignal(signal));
}

static struct error *call_guarded(struct call *call, const char *function, void (*run)(void *))
{
	call->plugin->running = function;
	int crash = run_guarded_while(&(bool){ true }, run, call);

	if (crash)
		return plugin_crashed(call->plugin, crash);
	call->plugin->running = NULL;
	return NULL;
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
	/* It stays open, so that its path stays unique. */
	int copy = file_in_memory("filter", buffer_bytes(&bytes));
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
	AUTO_FREE char *path = plugin_find(plugin->name);

	TRY(call_guarded(&(struct call){ .plugin = plugin, .path = path }, "its constructors",
			 run_load));
	if (!plugin->library)
		return error_new(
			"cannot load %s: %s (a recording goes after -i; see also --list-dlfilters)",
			plugin->name, dlerror());
	struct perf_dlfilter_fns *table = dlsym(plugin->library, "perf_dlfilter_fns");

	if (table)
		*table = *functions;
	plugin->start = own_symbol(plugin->library, "start");
	plugin->stop = own_symbol(plugin->library, "stop");
	for (enum hook hook = 0; hook < HOOKS; hook++)
		plugin->hooks[hook] = dlsym(plugin->library, hook_name(hook));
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
	struct call call = { .plugin = plugin };

	plugin->has_started = true;
	if (plugin->start)
		TRY(call_guarded(&call, "start", run_start));
	return call.result ? error_new("%s failed: start returned %d", plugin->name, call.result)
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
		TRY(call_guarded(&(struct call){ .plugin = plugin }, "stop", run_stop));
	if (plugin->library && !plugin->has_crashed)
		TRY(call_guarded(&(struct call){ .plugin = plugin }, "its destructors",
				 run_unload));
	return NULL;
}
