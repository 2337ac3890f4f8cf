/* The pieces that all forms of event are made of: words, and terms between slashes. */
#pragma once

#include "base/arena.h"
#include "selector.h"

/* The text of one -e, while it is parsed. */
struct event_text {
	const char *text;
	const char *at;		     /* the next character to read */
	struct selectors *selectors; /* where its events are added */
	const struct settings *settings;
	struct arena words; /* holds the text of every word */
};

/* A word without its quotes, and where it was typed. It lasts as long as the event_text. */
struct word {
	const char *text, *place;
};

struct term {
	struct word name, value; /* the value's text is NULL if there is none */
};

typedef VEC(struct term) term_list;

/* The characters that end an unquoted word in most places. */
#define WORD_ENDS ",:/{}"

/* An error with a caret under `place`. */
#define FAIL_AT(in, place, ...) error_at((in)->text, place, __VA_ARGS__)

bool take_character(struct event_text *in, char c);

/*
 * Takes the text in single quotes, or else up to one of `ends`. A word does not end at "::" or
 * inside brackets.
 */
MUST_CHECK struct error *take_word(struct event_text *in, const char *ends, struct word *word);

/* Takes "/a=1,b/", if it is there. */
MUST_CHECK struct error *take_terms(struct event_text *in, term_list *terms);

/* A term without a value counts as 1. */
MUST_CHECK struct error *term_number(const struct event_text *in, const struct term *term,
				     uint64_t *number);

/* The terms that every event takes. */
bool is_common_term(const char *name);
MUST_CHECK struct error *apply_common_term(const struct event_text *in, const struct term *term,
					   struct selector *selector);
/* The error for an unknown term. `others` lists further valid terms, each followed by ", ". */
MUST_CHECK struct error *refuse_term(const struct event_text *in, const struct term *term,
				     const char *others);
/* Applies the terms of a form that has none of its own. */
MUST_CHECK struct error *apply_terms(const struct event_text *in, const term_list *terms,
				     struct selector *selector);
