#include "list.h"

#include <fnmatch.h>

#include "base/text.h"
#include "event/names.h"
#include "event/tracepoint.h"
#include "os/file.h"
#include "pmu.h"
#include "tracefs.h"
#include "vendor.h"

static void visit_named(uint32_t type, event_visitor *visit, void *context)
{
	for (const struct named_event *named = named_events; named->name; named++) {
		if (named->type != type)
			continue;
		visit(context, named->name, named->constant);
		if (named->alias)
			visit(context, named->alias, named->constant);
	}
}

static void visit_hardware(event_visitor *visit, void *context)
{
	visit_named(PERF_TYPE_HARDWARE, visit, context);
}

static void visit_software(event_visitor *visit, void *context)
{
	visit_named(PERF_TYPE_SOFTWARE, visit, context);
}

static void visit_caches(event_visitor *visit, void *context)
{
	AUTO(buffer_release) struct buffer name = {};

	for (unsigned unit = 0; cache_word(CACHE_UNIT, unit); unit++) {
		for (unsigned way = 0; cache_word(CACHE_OPERATION, way / 2); way++) {
			uint64_t config = unit | way / 2 << 8 | way % 2 << 16;
			AUTO_FREE char *description = xasprintf("config=%#lx", config);

			name.size = 0;
			if (cache_event_name(config, &name))
				visit(context, buffer_string(&name), description);
		}
	}
}

static void visit_aliases(event_visitor *visit, void *context)
{
	AUTO(string_vec_release) string_vec directories = {};

	pmu_find("*", &directories);
	vec_each(directory, &directories) {
		AUTO(globfree) glob_t files = {};

		file_glob(&files, "%s/events/*", *directory);
		for (size_t i = 0; i < files.gl_pathc; i++) {
			AUTO_FREE char *name = xasprintf("%s/%s/", basename(*directory),
							 basename(files.gl_pathv[i]));
			AUTO_FREE char *terms = file_read_text("%s", files.gl_pathv[i]);

			if (pmu_is_alias_file(files.gl_pathv[i]))
				visit(context, name, terms);
		}
	}
}

/* A description means reading a file, so describe_tracepoint() makes it only if it is wanted. */
static void visit_tracepoints(event_visitor *visit, void *context)
{
	AUTO(string_vec_release) string_vec names = {};
	const char *directory;
	struct error *error = tracefs_directory(&directory);

	if (!error)
		tracefs_find(directory, "*", "*", &names);
	error_destroy(error);
	vec_each(name, &names)
		visit(context, *name, NULL);
}

static const struct kind {
	const char *name, *other_name, *label;
	void (*visit)(event_visitor *visit, void *context);
} kinds[] = {
	{ "hw", "hardware", "Hardware event", visit_hardware },
	{ "sw", "software", "Software event", visit_software },
	{ "cache", "hwcache", "Hardware cache event", visit_caches },
	{ "pmu", "pmu", "Kernel PMU event", visit_aliases },
	{ "tracepoint", "tracepoints", "Tracepoint event", visit_tracepoints },
	{ "pfm", "vendor", "Vendor event", vendor_visit_events },
};

static void offer(void *suggestion, const char *name, const char *description)
{
	suggestion_offer(suggestion, name);
}

void suggest_event(struct suggestion *suggestion)
{
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		kinds[i].visit(offer, suggestion);
}

struct listing {
	const struct list_options *options;
	const char *glob, *label;
	struct buffer *out;
};

static char *describe_tracepoint(const char *full_name)
{
	AUTO_FREE char *system = xstrdup(full_name);
	AUTO(event_release) struct event event = {};
	struct buffer fields = {};
	char *name = system;
	const char *directory;

	strsep(&name, ":");
	error_destroy(tracefs_directory(&directory)
			      ?: tracefs_describe(directory, system, name ?: "", &event));
	struct tracepoint *tracepoint = tracepoint_create(&event, false, sizeof(long));

	for (size_t i = 0; tracepoint && i < tracepoint->fields.count; i++)
		if (!tracepoint->fields.items[i].is_common)
			buffer_printf(&fields, "%s%s", fields.size ? ", " : "fields: ",
				      tracepoint->fields.items[i].name);
	tracepoint_destroy(tracepoint);
	return buffer_take_string(&fields);
}

static void add_event(void *context, const char *name, const char *description)
{
	enum { NAME_WIDTH = 50 };
	const struct listing *listing = context;
	struct buffer *out = listing->out;

	if (listing->glob && fnmatch(listing->glob, name, FNM_CASEFOLD))
		return;
	buffer_add_string(out, listing->options->names_only ? "" : "  ");
	text_add_escaped(out, bytes_of_string(name));
	if (!listing->options->names_only)
		buffer_printf(out, "%*s [%s]", NAME_WIDTH - (int)MIN(strlen(name), NAME_WIDTH), "",
			      listing->label);
	if (listing->options->long_descriptions && !listing->options->names_only) {
		AUTO_FREE char *made = description ? NULL : describe_tracepoint(name);

		buffer_add_string(out, "\n        ");
		text_add_escaped(out, bytes_of_string(description ?: made));
	}
	buffer_add_char(out, '\n');
}

/* A word without a wildcard matches anywhere in a name, as in perf list. */
static void list_word(struct listing *listing, const char *word)
{
	AUTO_FREE char *glob = strpbrk(word, "*?[") ? xstrdup(word) : xasprintf("*%s*", word);
	const struct kind *chosen = NULL;

	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (!strcmp(word, kinds[i].name) || !strcmp(word, kinds[i].other_name))
			chosen = &kinds[i];
	listing->glob = chosen ? NULL : glob;
	for (const struct kind *kind = kinds; kind < kinds + COUNT_OF(kinds); kind++) {
		listing->label = kind->label;
		if (!chosen || chosen == kind)
			kind->visit(add_event, listing);
	}
	listing->glob = NULL;
}

struct error *list_events(const struct settings *settings, const struct event_extension *extension,
			  const struct list_options *options, struct report *report,
			  struct buffer *out)
{
	const string_vec *words = &settings->command;
	struct listing listing = { .options = options, .out = out };
	const char *directory;

	if (words->count && !strcmp(words->items[0], "sdt")) {
		listing.label = "SDT event";
		return extension->list_markers(settings, add_event, &listing);
	}
	if (!words->count)
		list_word(&listing, "*");
	for (size_t i = 0; i + 1 < words->count; i++) /* The last is NULL. */
		list_word(&listing, words->items[i]);
	struct error *error = tracefs_directory(&directory);

	if (error && !out->size)
		return error;
	if (error)
		report_notice(report, "no tracepoints are listed: %s", error->message);
	else if (!out->size)
		report_notice(report, "no event matches");
	error_destroy(error);
	return NULL;
}
