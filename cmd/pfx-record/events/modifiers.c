#include "modifiers.h"

#define LETTERS "ukhIGHpPSDWebR"

bool are_modifiers(const char *letters)
{
	return *letters && !letters[strspn(letters, LETTERS)];
}

static struct error *check(const struct event_text *in, struct word letters, bool is_group)
{
	for (const char *at = letters.text; *at || at == letters.text; at++) {
		const char *place = letters.place + (at - letters.text);

		if (!*at || !strchr(LETTERS, *at))
			return FAIL_AT(
				in, place,
				"expected a modifier\nthe modifiers are u, k, h, I, G, H, p, P, S, D, W, e, b and R");
		if (*at != 'p' && strchr(letters.text, *at) != at)
			return FAIL_AT(in, place, "the modifier '%c' is there twice", *at);
		if (*at == 'W' && !is_group)
			return FAIL_AT(in, place, "the modifier 'W' is for groups");
	}
	return NULL;
}

/* Naming a privilege level excludes the others, unless an earlier modifier has chosen levels. */
static void choose_levels(struct perf_event_attr *attr, const char *letters)
{
	if (strpbrk(letters, "ukh") && !attr->exclude_user && !attr->exclude_kernel &&
	    !attr->exclude_hv)
		attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = true;
	attr->exclude_user &= !strchr(letters, 'u');
	attr->exclude_kernel &= !strchr(letters, 'k');
	attr->exclude_hv &= !strchr(letters, 'h');
}

static void choose_guests(struct selector *selector, const char *letters, bool is_group)
{
	struct perf_event_attr *attr = &selector->event.attr;

	if (!is_group)
		attr->exclude_guest = false;
	if (strchr(letters, 'p') || (strchr(letters, 'u') && !selector->has_guest_modifier))
		attr->exclude_guest = true;
	if (strpbrk(letters, "GH") && !selector->has_guest_modifier) {
		selector->has_guest_modifier = true;
		attr->exclude_guest = attr->exclude_host = true;
	}
	attr->exclude_guest &= !strchr(letters, 'G');
	attr->exclude_host &= !strchr(letters, 'H');
}

struct error *apply_modifiers(const struct event_text *in, struct word letters, size_t first,
			      bool is_group)
{
	const char *text = letters.text;

	TRY(check(in, letters, is_group));
	for (size_t i = first; i < in->selectors->list.count; i++) {
		struct selector *selector = &in->selectors->list.items[i];
		struct perf_event_attr *attr = &selector->event.attr;
		size_t precision = attr->precise_ip;

		for (const char *at = text; *at; at++)
			if (*at == 'p' && ++precision > MOST_PRECISE)
				return FAIL_AT(in, letters.place + (at - text),
					       "an event has at most three p, with its group's");
		attr->precise_ip = precision;
		choose_levels(attr, text);
		choose_guests(selector, text, is_group);
		attr->exclude_idle |= !!strchr(text, 'I');
		attr->pinned |= strchr(text, 'D') && selector->leader == i;
		attr->exclusive |= strchr(text, 'e') && selector->leader == i;
		selector->wants_most_precise |= !!strchr(text, 'P');
		selector->reads_counters |= !!strchr(text, 'S');
		selector->is_in_weak_group |= !!strchr(text, 'W');
	}
	return NULL;
}
