#include "parse.h"

#include <ctype.h>
#include <linux/hw_breakpoint.h>

#include "base/text.h"
#include "event/registers.h"
#include "extension.h"
#include "list.h"
#include "modifiers.h"
#include "pmu.h"
#include "tracefs.h"
#include "vendor.h"

static size_t count_of(const struct event_text *in)
{
	return in->selectors->list.count;
}

static struct error *take_number(struct event_text *in, const char *what, uint64_t *number)
{
	struct word word;

	TRY(take_word(in, WORD_ENDS, &word));
	return text_parse_u64(word.text, number) ? NULL
						 : FAIL_AT(in, word.place, "expected %s", what);
}

static struct error *take_access(struct event_text *in, uint32_t *access)
{
	size_t length = *in->at == ':' ? strspn(in->at + 1, "rwx") : 0;

	*access = length ? 0 : HW_BREAKPOINT_RW;
	for (in->at += length > 0; length--; in->at++) {
		uint32_t bit = *in->at == 'r'	? HW_BREAKPOINT_R
			       : *in->at == 'w' ? HW_BREAKPOINT_W
						: HW_BREAKPOINT_X;

		if (*access & bit)
			return FAIL_AT(in, in->at, "'%c' is there twice", *in->at);
		*access |= bit;
	}
	return NULL;
}

/* ADDRESS[/LENGTH][:rwx] */
static struct error *parse_breakpoint(struct event_text *in)
{
	uint64_t address, length = 0;
	uint32_t access;

	TRY(take_number(in, "an address, as in mem:0x1000/8:rw", &address));
	if (in->at[0] == '/' && isdigit((unsigned char)in->at[1])) {
		in->at++;
		TRY(take_number(in, "a length", &length));
	}
	TRY(take_access(in, &access));
	struct perf_event_attr *attr =
		&selectors_add(in->selectors, PERF_TYPE_BREAKPOINT, 0)->event.attr;

	attr->bp_addr = address;
	attr->bp_type = access;
	attr->bp_len = length
			       ?: access == HW_BREAKPOINT_X && architecture_of(NULL) == ARCH_X86
				  ? sizeof(long)
				  : 4;
	return NULL;
}

static struct error *parse_numeric(struct event_text *in, struct word type_word, uint64_t type)
{
	uint64_t config;

	if (type > UINT32_MAX)
		return FAIL_AT(in, type_word.place, "the type must fit in 32 bits");
	TRY(take_number(in, "a number, as in TYPE:CONFIG", &config));
	selectors_add(in->selectors, type, config);
	return NULL;
}

/* A vendor's name can hold colons, so its last part may be a unit mask or may be modifiers. */
static bool parse_vendor_event(struct event_text *in, const char *start, const char **why)
{
	AUTO_FREE char *name = bytes_dup(bytes_of(start, strcspn(start, ",/{}")));
	char *colon = strrchr(name, ':');
	size_t length = strlen(name);

	if (colon && are_modifiers(colon + 1)) {
		*colon = '\0';
		if (vendor_add_event(in->selectors, name, why)) {
			in->at = start + (colon - name);
			return true;
		}
		*colon = ':';
	}
	if (!vendor_add_event(in->selectors, name, why))
		return false;
	in->at = start + length;
	return true;
}

static struct error *refuse_event(struct event_text *in, const char *place, const char *name,
				  const char *why)
{
	struct suggestion suggestion = { .typed = name };

	if (why)
		return FAIL_AT(in, place,
			       "libpfm4 refuses this event: %s\nsee pfx-record --list pfm", why);
	suggest_event(&suggestion);
	const char *question = suggestion_finish(&suggestion, in);

	return FAIL_AT(in, place, "unknown event '%s'%s", name,
		       *question ? question : "\nsee pfx-record --list");
}

/* WORD:WORD is a tracepoint or a vendor's name, or else a misspelled name with modifiers. */
static struct error *parse_two_words(struct event_text *in, struct word system)
{
	size_t first = count_of(in);
	const char *why = NULL;
	struct word name;

	TRY(take_word(in, WORD_ENDS, &name));
	struct error *unreadable = tracefs_add_events(in->selectors, system.text, name.text);

	if (count_of(in) > first)
		return unreadable;
	bool is_vendors = parse_vendor_event(in, system.place, &why);
	bool has_modifiers = are_modifiers(name.text);

	if (unreadable && !is_vendors && !has_modifiers && !why)
		return error_context(unreadable, "cannot look up the tracepoint %s:%s", system.text,
				     name.text);
	error_destroy(unreadable);
	AUTO_FREE char *full_name = xasprintf("%s:%s", system.text, name.text);

	return is_vendors ? NULL
			  : refuse_event(in, system.place, has_modifiers ? system.text : full_name,
					 why);
}

/* If several PMUs match, each event is named after its PMU. */
static struct error *add_pmu_events(struct event_text *in, const string_vec *directories,
				    const term_list *terms)
{
	vec_each(directory, directories) {
		TRY(pmu_add_event(in, *directory, terms));
		struct selector *selector = &vec_last(&in->selectors->list);

		if (directories->count > 1 && !selector->is_renamed)
			selector->event.name = xstrdup(basename(*directory));
	}
	return NULL;
}

/* PMU/TERMS/, or an alias by itself. Sets `is_found` if the word is either. */
static struct error *parse_pmu_event(struct event_text *in, struct word word, bool *is_found)
{
	AUTO(string_vec_release) string_vec directories = {};
	AUTO(string_vec_release) string_vec all = {};
	AUTO_VEC term_list terms = {};

	if (*in->at == '/')
		pmu_find(word.text, &directories);
	if (!directories.count) {
		pmu_find("*", &all);
		vec_push(&terms, (struct term){ word });
	}
	vec_each(directory, &all)
		if (pmu_has_alias(*directory, word.text))
			vec_push(&directories, xstrdup(*directory));
	*is_found = directories.count;
	if (!*is_found)
		return NULL;
	TRY(take_terms(in, &terms));
	return add_pmu_events(in, &directories, &terms);
}

/*
 * Parses an event up to its terms. A form with terms of its own takes them too, and sets
 * `took_terms`.
 */
static struct error *parse_form(struct event_text *in, bool *took_terms)
{
	const char *start = in->at;
	struct generic_event generic;
	const char *why = NULL;
	struct word word;
	uint64_t type;

	*took_terms = false;
	TRY(in->selectors->extension->parse(in, took_terms));
	if (*took_terms)
		return NULL;
	in->at = start;
	TRY(take_word(in, WORD_ENDS, &word));
	if (!*word.text)
		return FAIL_AT(in, word.place, "an event is missing");
	if (!strcmp(word.text, "mem") && take_character(in, ':'))
		return parse_breakpoint(in);
	if (text_parse_u64(word.text, &type) && take_character(in, ':'))
		return parse_numeric(in, word, type);
	bool is_generic = find_generic_event(word.text, &generic);

	/* A PMU may have an alias that reads as a raw event, such as "read". */
	if (!is_generic || generic.type == PERF_TYPE_RAW)
		TRY(parse_pmu_event(in, word, took_terms));
	if (*took_terms)
		return NULL;
	if (is_generic)
		pmu_add_generic_event(in->selectors, generic);
	else if (!strstr(word.text, "::") && take_character(in, ':'))
		return parse_two_words(in, word);
	else if (!parse_vendor_event(in, word.place, &why))
		return refuse_event(in, word.place, word.text, why);
	return NULL;
}

/*
 * A selector without a name is called by the text that was typed. If it has been named after
 * its PMU, the two are combined.
 */
static void name_selectors(struct event_text *in, size_t first, struct bytes typed)
{
	AUTO_FREE char *text = bytes_dup(typed);
	const char *rest = text + strcspn(text, ":/");

	for (size_t i = first; i < count_of(in); i++) {
		struct selector *selector = &in->selectors->list.items[i];
		char **name = &selector->event.name;

		if (selector->is_renamed || selector->event.trace_system)
			continue;
		AUTO_FREE char *pmu = *name;
		AUTO_FREE char *head = bytes_dup(bytes_of(text, rest - text));
		AUTO(string_vec_release) string_vec typed_pmus = {};

		if (pmu && *rest == '/')
			pmu_find(head, &typed_pmus);
		if (!pmu)
			*name = xstrdup(text);
		else if (typed_pmus.count)
			*name = xasprintf("%s%s", pmu, rest);
		else
			*name = xasprintf("%s/%s%c%s", pmu, head, *rest == '/' ? ',' : '/',
					  rest + (*rest != '\0'));
	}
}

static struct error *parse_event(struct event_text *in)
{
	const char *start = in->at += strspn(in->at, " \t\n");
	AUTO_VEC term_list terms = {};
	size_t first = count_of(in);
	struct word letters;
	bool took_terms;

	TRY(parse_form(in, &took_terms));
	if (!took_terms)
		TRY(take_terms(in, &terms));
	for (size_t i = first; i < count_of(in); i++)
		TRY(apply_terms(in, &terms, &in->selectors->list.items[i]));
	if (take_character(in, ':') || (in->at[-1] == '/' && isalpha((unsigned char)*in->at))) {
		TRY(take_word(in, WORD_ENDS, &letters));
		TRY(apply_modifiers(in, letters, first, false));
	}
	struct bytes typed = bytes_of(start, in->at - start);

	while (isspace(typed.data[typed.size - 1]))
		typed.size--;
	name_selectors(in, first, typed);
	in->at += strspn(in->at, " \t\n");
	return NULL;
}

/*
 * A group whose leader is for one kind of core becomes one group for each kind. Its members that
 * run on any core are listed in the first, and are opened in all. A group whose leader runs on any
 * core stays whole, and each CPU gets the members that it has.
 */
static void form_groups(struct selectors *selectors, size_t first, const char *name)
{
	struct selector *list = selectors->list.items;
	size_t count = selectors->list.count;
	size_t split_group = first < count && list[first].core_type ? first + 1 : 0;

	while (first < count) {
		size_t end = first;
		uint32_t core = list[first].core_type;

		for (size_t i = first; i < count; i++) {
			struct selector member = list[i];

			if (core && member.core_type && member.core_type != core)
				continue;
			memmove(list + end + 1, list + end, (i - end) * sizeof(*list));
			member.leader = first;
			member.split_group = split_group;
			list[end++] = member;
		}
		list[first].event.group = *name ? xstrdup(name) : NULL;
		first = end;
	}
}

static struct error *parse_group(struct event_text *in, const char *name)
{
	const char *opening = in->at - 1;
	size_t first = count_of(in);
	struct word letters;

	do
		TRY(parse_event(in));
	while (take_character(in, ','));
	if (!take_character(in, '}'))
		return *in->at ? FAIL_AT(in, in->at, "expected a comma or }")
			       : FAIL_AT(in, opening, "this { is not closed");
	form_groups(in->selectors, first, name);
	if (!take_character(in, ':'))
		return NULL;
	TRY(take_word(in, WORD_ENDS, &letters));
	return apply_modifiers(in, letters, first, true);
}

static struct error *parse_list(struct event_text *in)
{
	do {
		struct word name = { "" };

		if (in->at[strcspn(in->at, WORD_ENDS "'")] == '{')
			TRY(take_word(in, WORD_ENDS, &name));
		TRY(take_character(in, '{') ? parse_group(in, name.text) : parse_event(in));
		in->at += strspn(in->at, " \t\n");
	} while (take_character(in, ','));
	return *in->at ? FAIL_AT(in, in->at, "expected a comma, or the end") : NULL;
}

struct error *parse_events(const char *text, const struct settings *settings,
			   struct selectors *selectors)
{
	struct event_text in = {
		.text = text, .at = text, .selectors = selectors, .settings = settings
	};
	struct error *error = parse_list(&in);

	arena_release(&in.words);
	return error;
}
