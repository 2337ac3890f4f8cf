#include "tracefs.h"

#include <errno.h>
#include <tracefs.h>
#include <unistd.h>

#include "config.h"
#include "event/tracepoint.h"
#include "os/file.h"
#include "raw/tracing_data.h"

struct error *tracefs_directory(const char **directory)
{
#if HAVE_TRACE_LOG_LEVELS
	tracefs_set_loglevel(TEP_LOG_NONE);
#endif
	*directory = tracefs_tracing_dir();
	if (!*directory)
		return error_new(
			"tracefs is not mounted: as root, run mount -t tracefs nodev /sys/kernel/tracing");
	AUTO_FREE char *probe = xasprintf("%s/events/header_page", *directory);

	if (!access(probe, R_OK))
		return NULL;
	if (errno == ENOENT)
		return error_new(
			"tracefs is not mounted at %s: as root, run mount -t tracefs nodev %s",
			*directory, *directory);
	return error_new(
		"cannot read tracefs at %s (%s): run as root, or mount it with a gid and mode that let you in",
		*directory, strerror(errno));
}

void tracefs_find(const char *directory, const char *system, const char *name, string_vec *found)
{
	AUTO(globfree) glob_t ids = {};

	if (strchr(system, '/') || strchr(name, '/') || system[0] == '.' || name[0] == '.')
		return;
	file_glob(&ids, "%s/events/%s/%s/id", directory, system, name);
	for (size_t i = 0; i < ids.gl_pathc; i++) {
		const char *path = ids.gl_pathv[i] + strlen(directory) + strlen("/events/");
		char *full_name = bytes_dup(bytes_of(path, strlen(path) - strlen("/id")));

		*strchrnul(full_name, '/') = ':';
		/*
		 * ftrace's own records cannot all be recorded, so they must be asked for by name.
		 */
		if (starts_with(full_name, "ftrace:") && strcmp(system, "ftrace") != 0)
			free(full_name);
		else
			vec_push(found, full_name);
	}
}

struct error *tracefs_describe(const char *directory, const char *system, const char *name,
			       struct event *event)
{
	AUTO_FREE char *path = xasprintf("%s/events/%s/%s/format", directory, system, name);
	AUTO(buffer_release) struct buffer format = {};

	if (!file_read(path, &format))
		return error_errno("cannot read tracefs at %s", path);
	event->trace_format = buffer_take_string(&format);
	event->trace_system = event->trace_system ?: xstrdup(system);
	event->attr.config = trace_format_id(event->trace_format);
	return NULL;
}

struct error *tracefs_add_events(struct selectors *selectors, const char *system, const char *name)
{
	AUTO(string_vec_release) string_vec found = {};
	const char *directory;

	TRY(tracefs_directory(&directory));
	tracefs_find(directory, system, name, &found);
	vec_each(full_name, &found) {
		struct event *event = &selectors_add(selectors, PERF_TYPE_TRACEPOINT, 0)->event;
		AUTO_FREE char *own_system =
			bytes_dup(bytes_of(*full_name, strcspn(*full_name, ":")));

		event->name = xstrdup(*full_name);
		TRY(tracefs_describe(directory, own_system, *full_name + strlen(own_system) + 1,
				     event));
	}
	return NULL;
}

static struct bytes read_part(const char *name, struct buffer *text)
{
	AUTO_FREE char *path = xasprintf("%s/%s", tracefs_tracing_dir(), name);

	file_read(path, text);
	return buffer_bytes(text);
}

void tracefs_add_block(const struct selectors *selectors, struct buffer *out)
{
	AUTO(tracing_data_release) struct tracing_data data = {};
	AUTO(buffer_release) struct buffer page = {};
	AUTO(buffer_release) struct buffer event = {};
	AUTO(buffer_release) struct buffer strings = {};
	bool may_need_strings = false;

	vec_each(selector, &selectors->list) {
		const char *format = selector->event.trace_format;

		if (!format)
			continue;
		vec_push(&data.formats, (struct trace_format){ selector->event.trace_system,
							       bytes_of_string(format) });
		may_need_strings |= strstr(format, "char *") && strstr(format, "%s");
	}
	if (!data.formats.count)
		return;
	if (may_need_strings)
		data.printk_formats = read_part("printk_formats", &strings);
	tracing_data_write(&data, read_part("events/header_page", &page),
			   read_part("events/header_event", &event), out);
}
