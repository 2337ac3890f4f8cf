#include "syntax.h"

#include <ctype.h>

#include "base/text.h"

bool take_character(struct event_text *in, char c)
{
	if (*in->at != c)
		return false;
	in->at++;
	return true;
}

static const char *word_end(const char *at, const char *ends)
{
	for (int depth = 0; *at && (depth > 0 || !strchr(ends, *at) || starts_with(at, "::"));
	     at++) {
		depth += !!strchr("<([", *at) - !!strchr(">)]", *at);
		at += starts_with(at, "::");
	}
	return at;
}

struct error *take_word(struct event_text *in, const char *ends, struct word *word)
{
	word->place = in->at += strspn(in->at, " \t\n");
	bool is_quoted = take_character(in, '\'');
	const char *end = is_quoted ? strchr(in->at, '\'') : word_end(in->at, ends);

	word->text = "";
	if (!end)
		return FAIL_AT(in, word->place, "this quote is not closed");
	struct bytes text = bytes_of(in->at, end - in->at);

	while (!is_quoted && text.size && isspace(text.data[text.size - 1]))
		text.size--;
	word->text = arena_copy(&in->words, text);
	in->at = end + is_quoted;
	return NULL;
}

struct error *take_terms(struct event_text *in, term_list *terms)
{
	const char *opening = in->at;

	if (!take_character(in, '/') || take_character(in, '/'))
		return NULL;
	do {
		struct term *term = vec_add(terms);

		TRY(take_word(in, "=,/", &term->name));
		if (take_character(in, '='))
			TRY(take_word(in, ",/", &term->value));
		if (!*term->name.text && *in->at)
			return FAIL_AT(in, term->name.place, "a term is missing");
	} while (take_character(in, ','));
	return take_character(in, '/')
		       ? NULL
		       : FAIL_AT(in, *in->at ? in->at : opening, "the terms need a closing /");
}

struct error *term_number(const struct event_text *in, const struct term *term, uint64_t *number)
{
	*number = 1;
	if (term->value.text && !text_parse_u64(term->value.text, number))
		return FAIL_AT(in, term->value.place, "'%s' needs a number", term->name.text);
	return NULL;
}

enum common_term {
	/* These four cannot change an event that has a format. */
	TERM_CONFIG,
	TERM_CONFIG1,
	TERM_CONFIG2,
	TERM_CONFIG3,
	/* These three have text as their value. */
	TERM_NAME,
	TERM_BRANCH_TYPE,
	TERM_CALL_GRAPH,

	TERM_PERIOD,
	TERM_FREQ,
	TERM_TIME,
	TERM_STACK_SIZE,
	TERM_MAX_STACK,
	TERM_INHERIT,
	TERM_NO_INHERIT,
	TERM_OVERWRITE,
	TERM_NO_OVERWRITE,
	COMMON_TERMS,
};

static const char *const common_terms[COMMON_TERMS] = {
	"config",     "config1",    "config2",	 "config3",	 "name",       "branch_type",
	"call-graph", "period",	    "freq",	 "time",	 "stack-size", "max-stack",
	"inherit",    "no-inherit", "overwrite", "no-overwrite",
};

static enum common_term find_common_term(const char *name)
{
	enum common_term term = 0;

	while (term < COMMON_TERMS && strcmp(name, common_terms[term]) != 0)
		term++;
	return term;
}

/* perf takes these too, but they mean something only to perf stat or perf top, or to a driver. */
static bool is_ignored_term(const char *name)
{
	return name[0] == '@' || !strcmp(name, "percore") || !strcmp(name, "nr") ||
	       !strcmp(name, "metric-id");
}

bool is_common_term(const char *name)
{
	return find_common_term(name) < COMMON_TERMS || is_ignored_term(name);
}

static struct error *apply_text(enum common_term term, const char *value, struct selector *selector)
{
	struct event_terms *terms = &selector->terms;

	if (!value || !*value)
		return error_usage("'%s' needs a value", common_terms[term]);
	if (term == TERM_NAME) {
		string_replace(&selector->event.name, value);
		selector->is_renamed = true;
		return NULL;
	}
	if (term == TERM_CALL_GRAPH) {
		terms->has_method = true;
		return parse_chain(&terms->chain, value);
	}
	terms->branches = strcmp(value, "no") ? YES : NO;
	return terms->branches == YES ? parse_branch_type(&terms->branch_type, value) : NULL;
}

static struct error *apply_number(enum common_term term, uint64_t number, struct selector *selector)
{
	struct event_terms *terms = &selector->terms;

	switch (term) {
	case TERM_PERIOD:
	case TERM_FREQ:
		terms->period = term == TERM_PERIOD ? number : 0;
		terms->frequency = term == TERM_FREQ ? number : 0;
		terms->is_period_weak = false;
		return number ? NULL : error_usage("'%s' must be above 0", common_terms[term]);
	case TERM_TIME:
		terms->time = number ? YES : NO;
		return number > 1 ? error_usage("'time' must be 0 or 1") : NULL;
	case TERM_STACK_SIZE:
		return check_dump_size(number, &terms->chain.dump_size);
	case TERM_MAX_STACK:
		terms->chain.max_frames = number;
		return number > UINT16_MAX
			       ? error_usage("'max-stack' must be at most %d", UINT16_MAX)
			       : NULL;
	case TERM_INHERIT:
	case TERM_NO_INHERIT:
		terms->inherit = !!number == (term == TERM_INHERIT) ? YES : NO;
		return NULL;
	case TERM_OVERWRITE:
	case TERM_NO_OVERWRITE:
		terms->overwrite = !!number == (term == TERM_OVERWRITE) ? YES : NO;
		return NULL;
	default:
		*event_config(&selector->event, term - TERM_CONFIG) = number;
		return selector->event.trace_system
			       ? error_usage("a tracepoint or a probe takes no '%s'",
					     common_terms[term])
			       : NULL;
	}
}

struct error *apply_common_term(const struct event_text *in, const struct term *term,
				struct selector *selector)
{
	enum common_term kind = find_common_term(term->name.text);
	bool is_text = kind >= TERM_NAME && kind <= TERM_CALL_GRAPH;
	uint64_t number = 0;

	if (kind == COMMON_TERMS)
		return NULL;
	if (!is_text)
		TRY(term_number(in, term, &number));
	struct error *error = is_text ? apply_text(kind, term->value.text, selector)
				      : apply_number(kind, number, selector);

	return error ? error_first(FAIL_AT(in, term->value.place ?: term->name.place, "%s",
					   error->message),
				   error)
		     : NULL;
}

struct error *refuse_term(const struct event_text *in, const struct term *term, const char *others)
{
	AUTO(buffer_release) struct buffer valid = {};

	for (int kind = 0; kind < COMMON_TERMS; kind++)
		buffer_printf(&valid, "%s%s", kind ? ", " : others, common_terms[kind]);
	return FAIL_AT(in, term->name.place, "unknown term '%s'\nvalid terms: %s", term->name.text,
		       buffer_string(&valid));
}

struct error *apply_terms(const struct event_text *in, const term_list *terms,
			  struct selector *selector)
{
	vec_each(term, terms)
		TRY(is_common_term(term->name.text) ? apply_common_term(in, term, selector)
						    : refuse_term(in, term, ""));
	return NULL;
}
