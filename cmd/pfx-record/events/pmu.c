#include "pmu.h"

#include <ctype.h>
#include <fnmatch.h>

#include "base/cpu_list.h"
#include "os/file.h"
#include "suggestion.h"

static bool matches(const char *glob, const char *name)
{
	AUTO_FREE char *plain = xstrdup(name);
	char *number = strrchr(plain, '_');

	if (!fnmatch(glob, name, 0))
		return true;
	if (number && isdigit((unsigned char)number[1]) &&
	    !number[1 + strspn(number + 1, "0123456789abcdef")])
		*number = '\0';
	return !fnmatch(glob, plain, 0) ||
	       (starts_with(name, "uncore_") && matches(glob, name + strlen("uncore_")));
}

void pmu_find(const char *glob, string_vec *directories)
{
	AUTO(globfree) glob_t all = {};

	file_glob(&all, "%s/bus/event_source/devices/*", getenv("SYSFS_PATH") ?: "/sys");
	for (size_t i = 0; i < all.gl_pathc; i++) {
		if (!strcmp(glob, basename(all.gl_pathv[i]))) {
			vec_push(directories, xstrdup(all.gl_pathv[i]));
			return;
		}
	}
	for (size_t i = 0; i < all.gl_pathc; i++)
		if (matches(glob, basename(all.gl_pathv[i])))
			vec_push(directories, xstrdup(all.gl_pathv[i]));
}

PRINTF(2) static char *pmu_file(const char *directory, const char *format, ...)
{
	AUTO(buffer_release) struct buffer path = {};
	va_list args;

	buffer_printf(&path, "%s/", directory);
	size_t start = path.size;

	va_start(args, format);
	buffer_vprintf(&path, format, args);
	va_end(args);
	return strstr(buffer_string(&path) + start, "..") ? NULL : file_read_text("%s", path.data);
}

uint32_t pmu_type(const char *directory)
{
	AUTO_FREE char *type = pmu_file(directory, "type");

	return type ? strtoul(type, NULL, 10) : UINT32_MAX;
}

bool pmu_is_alias_file(const char *name)
{
	return !ends_with(name, ".unit") && !ends_with(name, ".scale") &&
	       !ends_with(name, ".per-pkg") && !ends_with(name, ".snapshot");
}

static char *read_alias(const char *directory, const char *name)
{
	AUTO_FREE char *lower = xstrdup(name);

	for (char *at = lower; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return pmu_is_alias_file(name) ? pmu_file(directory, "events/%s", name)
						 ?: pmu_file(directory, "events/%s", lower)
				       : NULL;
}

bool pmu_has_alias(const char *directory, const char *name)
{
	AUTO_FREE char *terms = read_alias(directory, name);

	return terms;
}

/* The PMUs of a hybrid CPU's cores. None if there is only one kind. */
static void find_hybrid_cores(string_vec *cores)
{
	AUTO(string_vec_release) string_vec all = {};

	pmu_find("*", &all);
	vec_each(directory, &all) {
		AUTO_FREE char *cpus = pmu_file(*directory, "cpus");

		if (cpus)
			vec_push(cores, xstrdup(*directory));
	}
	if (cores->count == 1)
		string_vec_release(cores);
}

static struct selector *add_selector(struct selectors *selectors, const char *directory)
{
	AUTO(string_vec_release) string_vec cores = {};
	AUTO_FREE char *cpus = pmu_file(directory, "cpus");
	AUTO_FREE char *uncore_cpus = pmu_file(directory, "cpumask");
	struct selector *selector = selectors_add(selectors, pmu_type(directory), 0);

	selector->event.pmu = xstrdup(basename(directory));
	selector->has_own_cpus = cpus || uncore_cpus;
	selector->is_uncore = uncore_cpus && !cpus;
	if (selector->has_own_cpus) /* the list is empty if they are all offline */
		error_destroy(cpu_list_parse(&selector->cpus, cpus ?: uncore_cpus));
	if (cpus)
		find_hybrid_cores(&cores);
	selector->core_type = cores.count ? selector->event.attr.type : 0;
	return selector;
}

struct selector *pmu_add_numbered_event(struct selectors *selectors, uint32_t type, uint64_t config)
{
	AUTO(string_vec_release) string_vec directories = {};

	pmu_find("*", &directories);
	vec_each(directory, &directories) {
		if (pmu_type(*directory) != type)
			continue;
		struct selector *selector = add_selector(selectors, *directory);

		selector->event.attr.config = config;
		return selector;
	}
	return selectors_add(selectors, type, config);
}

static void make_generic(struct selector *selector, struct generic_event event)
{
	selector->event.attr.config = event.config;
	if (event.type == PERF_TYPE_RAW)
		return;
	selector->event.attr.type = event.type;
	selector->event.attr.config |= (uint64_t)selector->core_type << PERF_PMU_TYPE_SHIFT;
	free(TAKE(selector->event.pmu));
}

void pmu_add_generic_event(struct selectors *selectors, struct generic_event event)
{
	AUTO(string_vec_release) string_vec cores = {};

	if (event.type != PERF_TYPE_SOFTWARE)
		find_hybrid_cores(&cores);
	if (!cores.count)
		selectors_add(selectors, event.type, event.config);
	vec_each(directory, &cores) {
		struct selector *selector = add_selector(selectors, *directory);

		make_generic(selector, event);
		selector->event.name = xstrdup(basename(*directory));
	}
}

/* A format such as "config1:0-7,32-35" gives the bits that a value goes to, lowest first. */
static struct error *apply_format(const struct event_text *in, const struct term *term,
				  const char *format, struct selector *selector)
{
	const char *colon = strchr(format, ':');
	AUTO_VEC u32_vec bits = {};
	struct error *unreadable = colon ? cpu_list_parse(&bits, colon + 1) : NULL;
	bool has_number =
		colon && starts_with(format, "config") && isdigit((unsigned char)colon[-1]);
	uint64_t *config = event_config(&selector->event, has_number ? colon[-1] - '0' : 0);
	uint64_t value;

	if (unreadable || !colon || !config || vec_last(&bits) >= 64)
		return error_first(FAIL_AT(in, term->name.place,
					   "sysfs has a format that pfx cannot read: %s", format),
				   unreadable);
	if (!term->value.text && bits.count > 1)
		return FAIL_AT(in, term->name.place, "'%s' needs a value", term->name.text);
	TRY(term_number(in, term, &value));
	if (bits.count < 64 && value >> bits.count)
		return FAIL_AT(in, term->value.place, "'%s' is at most %#llx", term->name.text,
			       (1ULL << bits.count) - 1);
	for (size_t i = 0; i < bits.count; i++)
		*config |= (value >> i & 1) << bits.items[i];
	return NULL;
}

static struct error *refuse_pmu_term(struct event_text *in, const char *directory,
				     const struct term *term)
{
	AUTO(buffer_release) struct buffer valid = {};
	AUTO(globfree) glob_t files = {};
	AUTO(globfree) glob_t aliases = {};
	struct suggestion suggestion = { term->name.text };

	file_glob(&files, "%s/format/*", directory);
	for (size_t i = 0; i < files.gl_pathc; i++)
		buffer_printf(&valid, "%s, ", basename(files.gl_pathv[i]));
	file_glob(&aliases, "%s/events/*", directory);
	for (size_t i = 0; !term->value.text && i < aliases.gl_pathc; i++)
		suggestion_offer(&suggestion, basename(aliases.gl_pathv[i]));
	struct error *error = refuse_term(in, term, buffer_string(&valid));

	return error_first(error_usage("%s%s", error->message, suggestion_finish(&suggestion, in)),
			   error);
}

static bool has_term(const term_list *terms, const char *name)
{
	vec_each(term, terms)
		if (!strcmp(term->name.text, name))
			return true;
	return false;
}

/* The alias's terms are blamed on its own name, since they were never typed. */
static struct error *apply_alias(struct event_text *in, const char *directory,
				 const struct term *alias, char *definition, const term_list *typed)
{
	struct selector *selector = &vec_last(&in->selectors->list);

	for (char *rest = definition, *value; (value = strtok_r(rest, ", \n", &rest));) {
		struct term term = { { strsep(&value, "="), alias->name.place },
				     { value, alias->name.place } };
		AUTO_FREE char *format = pmu_file(directory, "format/%s", term.name.text);
		bool is_period = !strcmp(term.name.text, "period");

		if (value && !strcmp(value, "?") && !has_term(typed, term.name.text))
			return FAIL_AT(in, alias->name.place, "'%s' needs a value for '%s'",
				       alias->name.text, term.name.text);
		if ((value && !strcmp(value, "?")) ||
		    (is_period && (has_term(typed, "period") || has_term(typed, "freq"))))
			continue;
		TRY(format ? apply_format(in, &term, format, selector)
			   : apply_common_term(in, &term, selector));
		selector->terms.is_period_weak |= is_period;
	}
	return NULL;
}

static struct error *apply_own_term(struct event_text *in, const char *directory,
				    const struct term *term, const term_list *typed)
{
	struct selector *selector = &vec_last(&in->selectors->list);
	AUTO_FREE char *format = pmu_file(directory, "format/%s", term->name.text);
	AUTO_FREE char *alias = term->value.text ? NULL : read_alias(directory, term->name.text);
	bool is_core = !strcmp(basename(directory), "cpu") ||
		       (selector->has_own_cpus && !selector->is_uncore);
	struct generic_event generic;

	if (format)
		return apply_format(in, term, format, selector);
	if (alias)
		return apply_alias(in, directory, term, alias, typed);
	if (term->value.text || !find_generic_event(term->name.text, &generic) ||
	    (generic.type != PERF_TYPE_RAW && (!is_core || generic.type == PERF_TYPE_SOFTWARE)))
		return refuse_pmu_term(in, directory, term);
	make_generic(selector, generic);
	return NULL;
}

/* A term such as "@tmc_etr0" names where CoreSight sends its trace. 0 for any other term. */
static uint64_t sink_id(const char *directory, const char *term)
{
	AUTO_FREE char *id = term[0] == '@' ? pmu_file(directory, "sinks/%s", term + 1) : NULL;

	return id ? strtoull(id, NULL, 16) : 0;
}

struct error *pmu_add_event(struct event_text *in, const char *directory, const term_list *terms)
{
	struct selector *selector = add_selector(in->selectors, directory);

	/* config= goes first, wherever it stands, so that the formats add to it. */
	vec_each(term, terms) {
		TRY(apply_common_term(in, term, selector));
		selector->event.attr.config2 |= sink_id(directory, term->name.text);
	}
	vec_each(term, terms)
		if (!is_common_term(term->name.text))
			TRY(apply_own_term(in, directory, term, terms));
	return NULL;
}
