#include "labels.h"

#include <fnmatch.h>

#include "../common/escape.h"
#include "../reports/shorten.h"

/* The end of the brackets that open at `at`, or of the text if they never close. */
static const char *skip_brackets(const char *at)
{
	char open = *at++, close = open == '<' ? '>' : ')';

	for (size_t depth = 1; *at && depth; at++)
		depth += (*at == open) - (*at == close && at[-1] != '-');
	return at;
}

/* Whether the rest of a name is a symbol's version, or the source file of generated code. */
static bool is_origin(const char *rest)
{
	return *rest == '@' || starts_with(rest, ":/") || starts_with(rest, " /") ||
	       starts_with(rest, " file:") || starts_with(rest, " node:");
}

/* Adds the name without its arguments, its origin, and the trait in "<Type as Trait>". */
static void add_bare_name(struct buffer *out, const char *at)
{
	const char *start = at;

	while (*at && !is_origin(at)) {
		bool opens_arguments = at > start && (*at == '<' || *at == '(') &&
				       !strchr(*at == '<' ? " :&<" : " :.", at[-1]);
		size_t kept = 0;

		if (starts_with(at, "operator")) {
			kept = strlen("operator");
			kept += starts_with(at + kept, "()") ? 2 : strspn(at + kept, "<>=-");
		} else if (starts_with(at, "::<")) {
			at = starts_with(at, "::<impl ") ? at + strlen("::<")
							 : skip_brackets(at + 2);
		} else if (opens_arguments) {
			at = skip_brackets(at);
		} else if (starts_with(at, " as ")) {
			at = strstr(at, ">::") ?: at + strlen(at);
		} else if (*at == '<' || *at == '>') {
			at++;
		} else {
			kept = 1;
		}
		buffer_add(out, at, kept);
		at += kept;
	}
}

/* Whether the rest of a name only tells which closure or which copy of a function this is. */
static bool is_suffix(const char *rest)
{
	static const char *const patterns[] = {
		"{*",	  "[0-9]*", "operator()*", "func[0-9]*", "cold",       "cold.*",
		"isra.*", "llvm.*", "constprop.*", "part.*",	 "lto_priv.*",
	};

	for (size_t i = 0; i < COUNT_OF(patterns); i++)
		if (!fnmatch(patterns[i], rest, 0))
			return true;
	return false;
}

struct short_names shorten_name(const char *name, struct buffer *storage)
{
	/* Code without a symbol is told apart by its offset, as in "[libc.so.6+0x27180]". */
	if (*name == '[')
		return (struct short_names){ .qualified = bytes_of_string(name),
					     .function =
						     bytes_of_string(strrchr(name, '+') ?: name) };
	storage->size = 0;
	add_bare_name(storage, name);
	const char *bare = storage->size ? buffer_string(storage) : name;
	const char *scope = bare, *function = bare, *end = NULL;

	for (const char *at = bare; *at; at++) {
		size_t separator = starts_with(at, "::") ? 2 : *at == '.' || *at == '/';

		if (!separator || !at[separator] || at == bare)
			continue;
		if (is_suffix(at + separator)) {
			end = end ?: at;
		} else {
			scope = function;
			function = at + separator;
			end = NULL;
		}
		at += separator - 1;
	}
	return (struct short_names){
		.qualified = bytes_of_string(scope),
		.function = bytes_of(function, end ? (size_t)(end - function) : strlen(function)),
	};
}

/* Adds the start of `head`, an ellipsis, and all of `tail`. */
static void add_joined(struct buffer *out, struct bytes head, struct bytes tail, size_t columns)
{
	head.size = fitting_size(head, columns - 1 - text_width(tail), false);
	add_escaped(out, SYNTAX_XML, head);
	buffer_add_string(out, "…");
	add_escaped(out, SYNTAX_XML, tail);
}

void add_label(struct buffer *out, const char *name, bool is_code, size_t columns)
{
	enum { SCOPE_COLUMNS_MIN = 4, TWO_ENDS_COLUMNS_MIN = 14 };
	AUTO(buffer_release) struct buffer plain = {}, storage = {};

	add_escaped(&plain, SYNTAX_PLAIN, bytes_of_string(name));
	struct bytes whole = bytes_of_string(buffer_string(&plain));
	struct short_names names = { .qualified = whole, .function = whole };

	if (is_code && text_width(whole) > columns)
		names = shorten_name(plain.data, &storage);
	struct bytes function = names.function;
	struct bytes scope = bytes_of(names.qualified.data, function.data - names.qualified.data);

	if (text_width(names.qualified) <= columns) {
		add_escaped(out, SYNTAX_XML, names.qualified);
	} else if (text_width(scope) + text_width(function) <= columns) {
		add_escaped(out, SYNTAX_XML, bytes_of(scope.data, scope.size + function.size));
	} else if (text_width(function) + SCOPE_COLUMNS_MIN <= columns) {
		add_joined(out, scope, function, columns);
	} else if (text_width(function) <= columns) {
		add_escaped(out, SYNTAX_XML, function);
	} else {
		size_t tail = columns < TWO_ENDS_COLUMNS_MIN
				      ? 0
				      : fitting_size(function, columns / 2, true);

		add_joined(out, function, bytes_of(function.data + function.size - tail, tail),
			   columns);
	}
}
