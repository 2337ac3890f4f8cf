/*
 * The one error convention: a function that can fail returns NULL or an error that its caller then
 * owns. Library code adds context and passes it up; only main() prints it, through report.h.
 *
 * A message reads "what failed: why", in lower case, with the remedy last. An absent name or debug
 * file is an ordinary result, not an error.
 */
#pragma once

#include "base/util.h"

enum error_kind {
	ERROR_FAILURE, /* exit status 1 */
	ERROR_USAGE,   /* exit status 2 */
	ERROR_DONE,    /* nothing is left to do, as after --help or `| head`: silent, status 0 */
};

struct error {
	enum error_kind kind;
	char *message;
	char *origin; /* the message of an earlier stage, if that is what failed; otherwise NULL */
};

#define RETURNS_ERROR __attribute__((returns_nonnull, warn_unused_result, cold))

RETURNS_ERROR struct error *error_new(const char *format, ...) PRINTF(1);
/* Appends ": " and the description of errno. */
RETURNS_ERROR struct error *error_errno(const char *format, ...) PRINTF(1);
RETURNS_ERROR struct error *error_usage(const char *format, ...) PRINTF(1);
/*
 * Wrong usage, shown as the text that was typed, a caret under `place`, after the first line of the
 * message and before any others.
 */
RETURNS_ERROR struct error *error_at(const char *text, const char *place, const char *format, ...)
	PRINTF(3);
RETURNS_ERROR struct error *error_done(void);
void error_destroy(struct error *error);

static inline bool error_is_done(const struct error *error)
{
	return error && error->kind == ERROR_DONE;
}

/* Puts "CONTEXT: " before the message. Passes NULL through. */
MUST_CHECK struct error *error_context(struct error *error, const char *format, ...) PRINTF(2);

/* For clean-up that can fail too: returns the one that matters, and destroys the other. */
MUST_CHECK struct error *error_first(struct error *first, struct error *second);

/* Returns from the calling function if the call fails. */
#define TRY(call)                                                                                  \
	do {                                                                                       \
		struct error *tried_ = (call);                                                     \
		if (UNLIKELY(tried_))                                                              \
			return tried_;                                                             \
	} while (0)
