#include "probe.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "../events/tracefs.h"
#include "os/file.h"

void probe_destroy(struct probe *probe)
{
	if (!probe)
		return;
	close_descriptor(&probe->file);
	free(probe->name);
	string_vec_release(&probe->places);
	free(probe);
}

/* "libc" stands for libc.so.6, since libc.so is a script for the linker. */
static struct elf_file *open_library(const char *name)
{
	static const char *const directories[] = { NULL, "/usr/lib64", "/usr/lib",
						   "/usr/local/lib" };
	struct elf_file *file = NULL;
	struct utsname here;

	uname(&here);
	for (size_t i = 0; !file && i < COUNT_OF(directories); i++) {
		AUTO_FREE char *directory = i ? xstrdup(directories[i])
					      : xasprintf("/usr/lib/%s-linux-gnu", here.machine);
		AUTO(globfree) glob_t paths = {};

		file_glob(&paths, "%s/%s%s", directory, name, strstr(name, ".so") ? "*" : ".so*");
		for (size_t j = 0; !file && j < paths.gl_pathc; j++)
			file = elf_file_open(paths.gl_pathv[j]);
	}
	return file;
}

struct error *probe_open_binary(const struct event_text *in, struct word name,
				struct elf_file **file)
{
	*file = elf_file_open(name.text);
	int cause = errno;

	if (!*file && cause == ENOENT && !strchr(name.text, '/')) {
		AUTO_FREE char *program = find_program(name.text);

		*file = program ? elf_file_open(program) : open_library(name.text);
		cause = program ? errno : cause;
	}
	if (*file)
		return NULL;
	const char *why = cause == ENOEXEC ? "it is no ELF file" : strerror(cause);

	return in ? FAIL_AT(in, name.place, "cannot open %s: %s", name.text, why)
		  : error_new("cannot open %s: %s", name.text, why);
}

/* What tracefs allows in a name, which is at most 63 characters with a number after it. */
static char *plain_name(const char *text)
{
	char *name = xasprintf("%s%.50s", isalpha((unsigned char)*text) || *text == '_' ? "" : "_",
			       text);

	for (char *at = name; *at; at++)
		if (!isalnum((unsigned char)*at))
			*at = '_';
	return name;
}

struct probe *probe_selector(struct selectors *selectors, size_t first, const struct elf_file *file,
			     const char *name, const char *system, const char *short_name)
{
	for (size_t i = first; i < selectors->list.count; i++)
		if (!strcmp(selectors->list.items[i].event.name, name))
			return selectors->list.items[i].probe;
	struct selector *selector = selectors_add(selectors, PERF_TYPE_TRACEPOINT, 0);

	selector->event.name = xstrdup(name);
	selector->event.trace_system = plain_name(system);
	selector->probe = xcalloc(1, sizeof(*selector->probe));
	*selector->probe =
		(struct probe){ file_open_regular(file->path), .name = plain_name(short_name) };
	return selector->probe;
}

static int open_probe_list(const char *directory)
{
	AUTO_FREE char *path = xasprintf("%s/uprobe_events", directory);

	return open(path,
		    O_RDWR | O_APPEND | O_CLOEXEC); /* O_TRUNC would remove everyone's probes */
}

static struct error *create_probe(struct selector *selector, const char *directory, int list,
				  const char *group)
{
	const struct probe *probe = selector->probe;

	vec_each(place, &probe->places) {
		AUTO_FREE char *line =
			xasprintf("%c:%s/%s /proc/self/fd/%d:%s\n", probe->is_return ? 'r' : 'p',
				  group, probe->name, probe->file, *place);

		if (!file_write_all(list, bytes_of_string(line)))
			return error_errno("the kernel refuses the probe %s at %s",
					   selector->event.name, *place);
	}
	return tracefs_describe(directory, group, probe->name, &selector->event);
}

static bool has_probes(const struct selectors *selectors)
{
	vec_each(selector, &selectors->list)
		if (selector->probe)
			return true;
	return false;
}

struct error *probes_create(struct selectors *selectors, int *lock)
{
	const char *directory;

	*lock = -1;
	if (!has_probes(selectors))
		return NULL;
	TRY(error_context(tracefs_directory(&directory), "cannot create probes"));
	*lock = open_probe_list(directory);
	if (*lock < 0 || flock(*lock, LOCK_SH))
		return error_new("cannot create probes: %s/uprobe_events: %s: %s", directory,
				 strerror(errno),
				 errno == ENOENT ? "the kernel lacks CONFIG_UPROBE_EVENTS"
						 : "run as root");
	uint64_t now = monotonic_now();

	/* A group for each, since two probes may have one name. */
	vec_each(selector, &selectors->list) {
		AUTO_FREE char *group = xasprintf("pfx_%u_%d_%lx_%td", geteuid(), getpid(), now,
						  selector - selectors->list.items);

		if (selector->probe)
			TRY(create_probe(selector, directory, *lock, group));
	}
	return NULL;
}

void probes_remove_unused(const struct selectors *selectors)
{
	const char *directory =
		"/sys/kernel/tracing"; /* a recorder without probes does not mount it */
	AUTO_FREE char *prefix = xasprintf(":pfx_%u_", geteuid());
	AUTO(buffer_release) struct buffer lines = {};

	if (has_probes(selectors))
		error_destroy(tracefs_directory(&directory));
	AUTO_CLOSE int list = directory ? open_probe_list(directory) : -1;

	if (list < 0 || flock(list, LOCK_EX | (has_probes(selectors) ? 0 : LOCK_NB)) ||
	    !file_read_rest(list, &lines))
		return;
	for (char *rest = buffer_string(&lines), *line; (line = strtok_r(rest, "\n", &rest));) {
		AUTO_FREE char *removal =
			xasprintf("-%.*s\n", (int)strcspn(line + 1, " "), line + 1);

		if (starts_with(line + 1, prefix))
			file_write_all(list, bytes_of_string(removal));
	}
}
