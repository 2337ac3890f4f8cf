#include "probe.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "../events/tracefs.h"
#include "os/file.h"

/* A place as it is kept. Its strings are owned. */
struct kept_place {
	char *path;	    /* NULL for the kernel */
	struct stat status; /* of the file whose code was read */
	char *definition;   /* the location and the fields, as tracefs takes them */
};

struct probe {
	char *full_name, *short_name;
	char *signature; /* the names and types of its fields */
	bool is_in_kernel, uses_trampoline;
	VEC(struct kept_place) places;
	char *unique_name; /* of its group and its event in tracefs, once it is created */
	char *omission;	   /* the notice of what its glob has left out, or NULL */
};

void probe_destroy(struct probe *probe)
{
	if (!probe)
		return;
	vec_each(place, &probe->places) {
		free(place->path);
		free(place->definition);
	}
	vec_release(&probe->places);
	free(probe->full_name);
	free(probe->short_name);
	free(probe->signature);
	free(probe->unique_name);
	free(probe->omission);
	free(probe);
}

/* The name "libc" stands for libc.so.6, since libc.so is only a script for the linker. */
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
	const char *why = cause == ENOEXEC ? "it is not an ELF file" : strerror(cause);

	return in ? FAIL_AT(in, name.place, "cannot open %s: %s", name.text, why)
		  : error_new("cannot open %s: %s", name.text, why);
}

/* Makes a name that is valid in a tracepoint's format, and in a script's function. */
static char *plain_name(const char *text)
{
	char *name = xasprintf("%s%.50s", isalpha((unsigned char)*text) || *text == '_' ? "" : "_",
			       text);

	for (char *at = name; *at; at++)
		if (!isalnum((unsigned char)*at))
			*at = '_';
	return name;
}

static struct probe *find_probe(const struct probe_request *request, const char *name,
				const char *signature, bool uses_trampoline)
{
	const struct selectors *selectors = request->in->selectors;

	for (size_t i = request->first; i < selectors->list.count; i++) {
		struct probe *probe = selectors->list.items[i].probe;

		if (probe && probe->uses_trampoline == uses_trampoline &&
		    !strcmp(probe->full_name, name) && !strcmp(probe->signature, signature))
			return probe;
	}
	return NULL;
}

struct error *probe_add_place(struct probe_request *request, struct probe_name name,
			      struct probe_place place)
{
	bool is_32_bit = place.file && gelf_getclass(place.file->elf) == ELFCLASS32;
	AUTO(buffer_release) struct buffer definition = {};
	AUTO(buffer_release) struct buffer signature = {};

	buffer_add_string(&definition, place.location);
	vec_each(usual, place.fields) {
		struct probe_field field = *usual;

		TRY(request_apply_type(request, &field, is_32_bit));
		buffer_printf(&definition, " %s=%s:%s", field.name, field.fetch, field.type);
		buffer_printf(&signature, " %s:%s", field.name, field.type);
	}
	struct probe *probe =
		find_probe(request, name.full, buffer_string(&signature), place.uses_trampoline);

	if (!probe) {
		struct selector *selector =
			selectors_add(request->in->selectors, PERF_TYPE_TRACEPOINT, 0);

		selector->event.name = xstrdup(name.full);
		selector->event.trace_system = plain_name(name.system);
		selector->probe = probe = xcalloc(1, sizeof(*probe));
		*probe = (struct probe){
			.full_name = xstrdup(name.full),
			.short_name = plain_name(name.short_name),
			.signature = buffer_take_string(&signature),
			.is_in_kernel = !place.file,
			.uses_trampoline = place.uses_trampoline,
		};
	}
	struct kept_place *kept = vec_add(&probe->places);

	kept->definition = buffer_take_string(&definition);
	if (place.file) {
		kept->path = xstrdup(place.file->path);
		kept->status = place.file->status;
	}
	return NULL;
}

/* O_TRUNC would remove everyone's probes. */
static int open_probe_list(const char *directory, bool in_kernel)
{
	AUTO_FREE char *path = xasprintf("%s/%cprobe_events", directory, in_kernel ? 'k' : 'u');

	return open(path, O_RDWR | O_APPEND | O_CLOEXEC);
}

struct error *probes_check_support(bool in_kernel, const char **directory)
{
	const char *kind = in_kernel ? "kernel probes" : "probes";

	TRY(error_context(tracefs_directory(directory), "cannot create %s", kind));
	AUTO_CLOSE int list = open_probe_list(*directory, in_kernel);

	if (list >= 0)
		return NULL;
	if (errno == ENOENT)
		return error_new(
			"cannot create %s: this kernel was built without CONFIG_%cPROBE_EVENTS",
			kind, in_kernel ? 'K' : 'U');
	return error_new("cannot create %s: %s/%cprobe_events: %s: run as root", kind, *directory,
			 in_kernel ? 'k' : 'u', strerror(errno));
}

/* One lock is for both kinds of probe, of which a kernel may have only one. */
static int lock_probes(const char *directory, int operation)
{
	AUTO_CLOSE int lock = open_probe_list(directory, false);
	AUTO_CLOSE int other = lock < 0 ? open_probe_list(directory, true) : -1;
	int *chosen = lock < 0 ? &other : &lock;

	return flock(*chosen, operation) ? -1 : take_descriptor(chosen);
}

/* The binary goes by its descriptor, because tracefs takes no path that holds a space. */
static struct error *open_binary_again(const struct kept_place *place, int *file)
{
	struct stat status;

	*file = file_open_regular(place->path);
	if (*file < 0 || fstat(*file, &status))
		return error_errno("cannot open %s", place->path);
	if (status.st_ino != place->status.st_ino ||
	    timespec_ns(status.st_mtim) != timespec_ns(place->status.st_mtim))
		return error_new("cannot probe %s: it has just been changed", place->path);
	return NULL;
}

static struct error *create_place(const struct probe *probe, const struct kept_place *place,
				  int list)
{
	/*
	 * The kernel misses a return when more calls are in progress. This is the most that it
	 * allows.
	 */
	const char *kind = !probe->uses_trampoline ? "p" : probe->is_in_kernel ? "r4096" : "r";
	AUTO(buffer_release) struct buffer line = {};
	AUTO_CLOSE int file = -1;

	buffer_printf(&line, "%s:%s/%s ", kind, probe->unique_name, probe->unique_name);
	if (place->path) {
		TRY(open_binary_again(place, &file));
		buffer_printf(&line, "/proc/self/fd/%d:", file);
	}
	buffer_printf(&line, "%s\n", place->definition);
	/*
	 * EEXIST means that the probe has this place already. Only the kernel can tell, since
	 * containers see one file of their image under different devices.
	 */
	if (file_write_all(list, buffer_bytes(&line)) ||
	    (errno == EEXIST && place != probe->places.items))
		return NULL;
	if (probe->is_in_kernel)
		return error_errno("the kernel allows no probe at %s", probe->full_name);
	return error_errno("the kernel refuses the probe %s at %s", probe->full_name,
			   place->definition);
}

/* Removes the text from `start` up to the next of the characters `ends`, if `start` is there. */
static void remove_text(char *text, const char *start, const char *ends)
{
	char *from = strstr(text, start), *to = from ? from + strcspn(from, ends) : NULL;

	if (from)
		memmove(from, to, strlen(to) + 1);
}

/* The kernel prints narrow fields with %d, for which libtraceevent does not extend their sign. */
static void narrow_conversions(const struct probe *probe, char **format)
{
	AUTO_FREE char *signature = xstrdup(probe->signature);

	for (char *rest = signature, *type; (type = strtok_r(rest, " ", &rest));) {
		AUTO_FREE char *conversion = xasprintf(" %s=%%", strsep(&type, ":"));
		const char *length = !strcmp(type, "s8") ? "hh" : !strcmp(type, "s16") ? "h" : NULL;
		const char *at = length ? strstr(*format, conversion) : NULL;

		if (!at)
			continue;
		AUTO_FREE char *old = *format;

		at += strlen(conversion);
		*format = xasprintf("%.*s%s%s", (int)(at - old), old, length, at);
	}
}

/*
 * Gives the format the name that scripts know, and takes the fields that identify the call out of
 * its "print fmt" line.
 */
static void tidy_format(const struct probe *probe, struct event *event)
{
	AUTO_FREE char *format = event->trace_format;
	char *print = strstr(format, "\nprint fmt:");

	if (print) {
		remove_text(print, " " CALL_FIELD_PREFIX, "\"");
		remove_text(print, ", REC->" CALL_FIELD_PREFIX, "\n");
	}
	event->trace_format = xasprintf("name: %s%s", probe->short_name, strchrnul(format, '\n'));
	narrow_conversions(probe, &event->trace_format);
}

static struct error *create_probe(struct selector *selector, const char *directory)
{
	const struct probe *probe = selector->probe;
	AUTO_CLOSE int list = open_probe_list(directory, probe->is_in_kernel);

	vec_each(place, &probe->places)
		TRY(create_place(probe, place, list));
	TRY(tracefs_describe(directory, probe->unique_name, probe->unique_name, &selector->event));
	tidy_format(probe, &selector->event);
	return NULL;
}

struct error *probes_create(struct selectors *selectors, int *lock)
{
	uint64_t now = monotonic_now();
	const char *directory;

	*lock = -1;
	vec_each(selector, &selectors->list) {
		if (!selector->probe)
			continue;
		TRY(probes_check_support(selector->probe->is_in_kernel, &directory));
		if (*lock < 0 && (*lock = lock_probes(directory, LOCK_SH)) < 0)
			return error_errno("cannot lock the probes in %s", directory);
		selector->probe->unique_name = xasprintf("pfx_%u_%d_%lx_%td", geteuid(), getpid(),
							 now, selector - selectors->list.items);
		TRY(create_probe(selector, directory));
	}
	return NULL;
}

/* Each line of kprobe_profile has the name of an event, and the hits and misses of one place. */
static uint64_t count_missed(const char *profile, const struct probe *probe)
{
	AUTO_FREE char *name = xasprintf(" %s ", probe->unique_name);
	uint64_t missed = 0;

	for (char *at = strstr(profile, name); at; at = strstr(at, name)) {
		strtoull(at + strlen(name), &at, 10);
		missed += strtoull(at, &at, 10);
	}
	return missed;
}

void probe_note_omission(struct probe_request *request, const char *notice)
{
	string_replace(&request->in->selectors->list.items[request->first].probe->omission, notice);
}

void probes_report_missed(const struct selectors *selectors, struct report *report)
{
	AUTO_FREE char *profile = NULL;
	const char *directory;

	vec_each(selector, &selectors->list) {
		if (selector->probe && selector->probe->omission)
			report_notice(report, "%s", selector->probe->omission);
		if (!selector->probe || !selector->probe->is_in_kernel)
			continue;
		if (!profile) {
			error_destroy(tracefs_directory(&directory));
			profile = file_read_text("%s/kprobe_profile", directory);
		}
		uint64_t missed = profile ? count_missed(profile, selector->probe) : 0;

		if (missed)
			report_notice(
				report,
				"the kernel missed %lu hits of %s, counting all processes: %s",
				missed, selector->event.name,
				selector->probe->uses_trampoline
					? "too many calls were in progress, or they came during another probe"
					: "they came during another probe");
	}
}

static bool has_probes(const struct selectors *selectors)
{
	vec_each(selector, &selectors->list)
		if (selector->probe)
			return true;
	return false;
}

static void remove_unused(const char *directory, bool in_kernel)
{
	AUTO_CLOSE int list = open_probe_list(directory, in_kernel);
	AUTO_FREE char *prefix = xasprintf(":pfx_%u_", geteuid());
	AUTO(buffer_release) struct buffer lines = {};

	if (list < 0 || !file_read_rest(list, &lines))
		return;
	for (char *rest = buffer_string(&lines), *line; (line = strtok_r(rest, "\n", &rest));) {
		const char *name = strchrnul(line, ':');
		AUTO_FREE char *removal = xasprintf("-%.*s\n", (int)strcspn(name, " "), name);

		if (starts_with(name, prefix))
			file_write_all(list, bytes_of_string(removal));
	}
}

void probes_remove_unused(const struct selectors *selectors)
{
	/* A recorder without probes neither mounts tracefs nor waits for the lock. */
	const char *directory = "/sys/kernel/tracing";
	bool has_own = has_probes(selectors);

	if (has_own)
		error_destroy(tracefs_directory(&directory));
	AUTO_CLOSE int lock =
		directory ? lock_probes(directory, LOCK_EX | (has_own ? 0 : LOCK_NB)) : -1;

	if (lock < 0)
		return;
	remove_unused(directory, false);
	remove_unused(directory, true);
}
