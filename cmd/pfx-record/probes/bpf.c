#include "bpf.h"

#include <errno.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "../events/tracefs.h"
#include "config.h"
#include "event/registers.h"
#include "functions.h"
#include "kernel_functions.h"
#include "os/file.h"
#include "os/spawn.h"

/* The length of a file's name at the start of the text, with any quotes. 0 if there is none. */
static size_t name_length(const char *text)
{
	if (text[0] == '\'') {
		const char *end = strchr(text + 1, '\'');

		return end && end - text > 2 && end[-2] == '.' && strchr("co", end[-1])
			       ? end + 1 - text
			       : 0;
	}
	for (size_t i = 0; !strchr(",:={}", text[i]); i++)
		if (i && text[i] == '.' && text[i + 1] && strchr("co", text[i + 1]) &&
		    strchr("/,:}", text[i + 2]))
			return i + 2;
	return 0;
}

bool bpf_is_source(const char *text)
{
	return name_length(text);
}

#if HAVE_LIBBPF

#include "bpf_maps.h"

struct bpf_source {
	char *path;
	struct buffer image;
	struct bpf_object *object;
	VEC(struct map_setting) settings;
};

/* libbpf has one function for its messages, which takes no context. They include the verifier's. */
static struct buffer library_messages;

PRINTF_LIST(2)
static int keep_message(enum libbpf_print_level level, const char *format, va_list args)
{
	if (level == LIBBPF_WARN)
		buffer_vprintf(&library_messages, format, args);
	return 0;
}

static struct error *library_error(const char *action, const char *path, int number)
{
	AUTO_FREE char *messages = buffer_take_string(&library_messages);
	size_t length = strlen(messages);

	return error_new("cannot %s %s: %s%s%s%.*s", action, path, strerror(number),
			 number == EPERM ? ": BPF needs root, or CAP_BPF and CAP_PERFMON" : "",
			 length ? "\n" : "", (int)length - (length > 0), messages);
}

/* With the BPF target, clang leaves out the directory in which Debian keeps <asm/types.h>. */
static struct error *compile(const char *path, struct buffer *image)
{
	bool is_x86 = architecture_of(NULL) == ARCH_X86;
	struct utsname here;

	uname(&here);
	AUTO_FREE char *headers = xasprintf("/usr/include/%s-linux-gnu", here.machine);
	AUTO_FREE char *input = xasprintf("%s%s", path[0] == '-' ? "./" : "", path);
	/* clang-format off */
	const char *words[] = {
		getenv("CLANG") ?: "clang", "-O2", "-g", "-target", "bpf",
		is_x86 ? "-D__TARGET_ARCH_x86" : "-D__TARGET_ARCH_arm64",
		is_x86 ? "-D__x86_64__" : "-D__aarch64__",
		"-idirafter", headers, "-c", input, "-o", "-", NULL,
	};
	/* clang-format on */

	return error_context(run_for_output(words, image), "cannot compile %s", path);
}

static struct error *open_source(struct event_text *in, struct word name, struct bpf_source *source)
{
	source->path = xstrdup(name.text);
	if (!file_read(name.text, &source->image))
		return FAIL_AT(in, name.place, "cannot read %s: %s", name.text, strerror(errno));
	if (ends_with(name.text, ".c")) {
		source->image.size = 0;
		TRY(compile(name.text, &source->image));
	}
	libbpf_set_print(keep_message);
	source->object =
		bpf_object__open_mem(buffer_string(&source->image), source->image.size, NULL);
	/* Before 1.0, libbpf returns an error number as a pointer. */
	int number = (int)-libbpf_get_error(source->object);

	if (number)
		source->object = NULL;
	return number ? library_error("read", name.text, number) : NULL;
}

/* What follows "KIND/" in a section's name, or NULL. */
static const char *after_kind(const char *section, const char *kind)
{
	return starts_with(section, kind) && section[strlen(kind)] == '/'
		       ? section + strlen(kind) + 1
		       : NULL;
}

static struct error *add_attach_point(struct probe_request *request, const char *place,
				      const char *section)
{
	struct event_text *in = request->in;
	const char *tracepoint = after_kind(section, "tracepoint") ?: after_kind(section, "tp");
	const char *returning = after_kind(section, "uretprobe"),
		   *function = returning ?: after_kind(section, "uprobe");
	const char *kernel_returning = after_kind(section, "kretprobe"),
		   *kernel_function = kernel_returning ?: after_kind(section, "kprobe");
	char *second = arena_copy(&in->words, bytes_of_string(tracepoint ?: function ?: ""));
	const char *first = strsep(&second, tracepoint ? "/" : ":");
	size_t before = in->selectors->list.count;

	request->first = before; /* each program needs events of its own */
	if (kernel_function)
		return kernel_functions_add_events(request, (struct word){ kernel_function, place },
						   kernel_returning);
	if (!second)
		return FAIL_AT(
			in, place,
			"the section \"%s\" does not say where its program attaches\n"
			"use tracepoint/SYSTEM/NAME, uprobe/BINARY:FUNCTION, uretprobe/BINARY:FUNCTION, "
			"kprobe/FUNCTION, kretprobe/FUNCTION or perf_event",
			section);
	if (function)
		return functions_add_events(request, (struct word){ first, place },
					    (struct word){ second, place }, returning);
	TRY(tracefs_add_events(in->selectors, first, second));
	return in->selectors->list.count > before
		       ? NULL
		       : FAIL_AT(in, place, "there is no tracepoint %s:%s", first, second);
}

/* `own` is the first selector that this source added. */
static struct error *add_program(struct probe_request *request, const char *place,
				 struct bpf_program *program, size_t own)
{
	struct event_text *in = request->in;
	__auto_type list = &in->selectors->list;
	size_t first = list->count;

	if (bpf_program__type(program) != BPF_PROG_TYPE_PERF_EVENT) {
		TRY(add_attach_point(request, place, bpf_program__section_name(program)));
		for (size_t i = first; i < list->count; i++)
			list->items[i].program = program;
		return NULL;
	}
	if (!own || list->items[own - 1].program ||
	    list->items[own - 1].event.attr.type == PERF_TYPE_TRACEPOINT)
		return FAIL_AT(
			in, place,
			"a perf_event program needs a sampling event of its own before it\nas in -e cpu-clock -e prog.c");
	/* On a hybrid CPU, that event is one for each kind of core. */
	do
		list->items[--own].program = program;
	while (own && list->items[own].core_type && list->items[own - 1].core_type &&
	       list->items[own - 1].core_type != list->items[own].core_type &&
	       (uint32_t)list->items[own - 1].event.attr.config ==
		       (uint32_t)list->items[own].event.attr.config);
	return NULL;
}

struct error *bpf_add_events(struct event_text *in)
{
	size_t length = name_length(in->at), quote = in->at[0] == '\'',
	       first = in->selectors->list.count;
	struct word name = { arena_copy(&in->words, bytes_of(in->at + quote, length - 2 * quote)),
			     in->at };
	struct bpf_source *source = xcalloc(1, sizeof(*source));
	struct probe_request request = { .in = in };
	AUTO_VEC term_list terms = {};

	vec_push(&in->selectors->sources, source);
	in->at += length;
	TRY(take_terms(in, &terms));
	TRY(request_read_terms(&request, &terms));
	TRY(open_source(in, name, source));
	if (!bpf_object__next_program(source->object, NULL))
		return FAIL_AT(in, name.place, "%s has no program", name.text);
	for (struct bpf_program *program = NULL;
	     (program = bpf_object__next_program(source->object, program));)
		TRY(add_program(&request, name.place, program, first));
	vec_each(term, &terms) {
		if (starts_with(term->name.text, "map:"))
			TRY(map_setting_parse(in, term, source->object,
					      vec_add(&source->settings)));
		else if (!is_common_term(term->name.text) && !is_probe_term(term->name.text))
			return refuse_term(in, term,
					   "map:NAME.value, map:NAME.event, " PROBE_TERMS);
		for (size_t i = first; i < in->selectors->list.count; i++)
			TRY(apply_common_term(in, term, &in->selectors->list.items[i]));
	}
	return NULL;
}

void bpf_source_destroy(struct bpf_source *source)
{
	vec_each(setting, &source->settings)
		map_setting_release(setting);
	vec_release(&source->settings);
	bpf_object__close(source->object);
	buffer_release(&source->image);
	buffer_release(&library_messages);
	free(source->path);
	free(source);
}

struct error *bpf_source_load(struct bpf_source *source)
{
	libbpf_set_print(keep_message);
	int result = bpf_object__load(source->object);

	if (result)
		return library_error("load", source->path, -result);
	vec_each(setting, &source->settings)
		if (!setting->event)
			TRY(map_setting_store_value(setting));
	return NULL;
}

struct error *bpf_source_offer_event(struct bpf_source *source, const char *name, uint32_t cpu,
				     int fd)
{
	vec_each(setting, &source->settings)
		if (setting->event && !strcmp(setting->event, name))
			TRY(map_setting_store_event(setting, cpu, fd));
	return NULL;
}

struct error *bpf_source_check_events(const struct bpf_source *source,
				      const struct selectors *selectors)
{
	vec_each(setting, &source->settings) {
		bool is_known = !setting->event;

		vec_each(selector, &selectors->list)
			is_known = is_known || !strcmp(selector->event.name, setting->event);
		if (!is_known)
			return error_usage("%s: no event is named '%s': add -e bpf-output/name=%s/",
					   source->path, setting->event, setting->event);
	}
	return NULL;
}

int bpf_descriptor_of(const struct bpf_program *program)
{
	return bpf_program__fd(program);
}

#else /* No source is ever made, so only the first of these is called. */

struct error *bpf_add_events(struct event_text *in)
{
	return FAIL_AT(in, in->at,
		       "this pfx was built without BPF programs\n"
		       "build it again with libbpf 0.7 or later");
}

void bpf_source_destroy(struct bpf_source *source)
{
}

struct error *bpf_source_load(struct bpf_source *source)
{
	return NULL;
}

struct error *bpf_source_offer_event(struct bpf_source *source, const char *name, uint32_t cpu,
				     int fd)
{
	return NULL;
}

struct error *bpf_source_check_events(const struct bpf_source *source,
				      const struct selectors *selectors)
{
	return NULL;
}

int bpf_descriptor_of(const struct bpf_program *program)
{
	return -1;
}

#endif
