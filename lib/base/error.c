#include "base/error.h"

#include <errno.h>

#include "base/buffer.h"

static struct error *create(enum error_kind kind, const char *cause, const char *format,
			    va_list args)
{
	struct error *error = xcalloc(1, sizeof(*error));
	struct buffer message = {};

	buffer_vprintf(&message, format, args);
	if (cause)
		buffer_printf(&message, ": %s", cause);
	error->kind = kind;
	error->message = buffer_take_string(&message);
	return error;
}

/* The body of a constructor whose last named parameter is `format`. */
#define CREATE(kind, cause)                                                                        \
	({                                                                                         \
		va_list args;                                                                      \
		va_start(args, format);                                                            \
		struct error *created = create(kind, cause, format, args);                         \
		va_end(args);                                                                      \
		created;                                                                           \
	})

struct error *error_new(const char *format, ...)
{
	return CREATE(ERROR_FAILURE, NULL);
}

struct error *error_errno(const char *format, ...)
{
	return CREATE(ERROR_FAILURE, strerror(errno));
}

struct error *error_usage(const char *format, ...)
{
	return CREATE(ERROR_USAGE, NULL);
}

struct error *error_at(const char *text, const char *place, const char *format, ...)
{
	struct error *error = CREATE(ERROR_USAGE, NULL);
	AUTO_FREE char *message = error->message;
	int first_line = (int)strcspn(message, "\n"), column = 0;

	for (const char *at = text; at < place; at++)
		column += (*at & 0xc0) != 0x80; /* not the later bytes of a character */
	error->message = xasprintf("%.*s\n  %s\n  %*s^%s", first_line, message, text, column, "",
				   message + first_line);
	return error;
}

struct error *error_done(void)
{
	struct error *error = error_new("done");

	error->kind = ERROR_DONE;
	return error;
}

void error_destroy(struct error *error)
{
	if (!error)
		return;
	free(error->message);
	free(error->origin);
	free(error);
}

struct error *error_context(struct error *error, const char *format, ...)
{
	if (!error)
		return NULL;
	struct error *wrapped = CREATE(error->kind, error->message);

	wrapped->origin = TAKE(error->origin);
	error_destroy(error);
	return wrapped;
}

struct error *error_first(struct error *first, struct error *second)
{
	bool second_wins = !first || (second && first->kind == ERROR_DONE);

	error_destroy(second_wins ? first : second);
	return second_wins ? second : first;
}
