#include "symtab/demangle_java.h"

/* These take a part of a name, and return what follows it, or NULL if it is malformed. */

static const char *add_class(struct buffer *out, const char *at)
{
	size_t length = *at == 'L' ? strcspn(++at, "; ()") : 0;

	for (size_t i = 0; i < length; i++)
		buffer_add_char(out, (char)(at[i] == '/' ? '.' : at[i]));
	return length && at[length] == ';' ? at + length + 1 : NULL;
}

static const char *add_type(struct buffer *out, const char *at)
{
	static const char letters[] = "BCDFIJSVZ";
	static const char *const primitives[] = { "byte", "char",  "double", "float",  "int",
						  "long", "short", "void",   "boolean" };
	size_t dimensions = strspn(at, "[");
	const char *letter = at[dimensions] ? strchr(letters, at[dimensions]) : NULL;

	if (letter)
		buffer_add_string(out, primitives[letter - letters]);
	at = letter ? at + dimensions + 1 : add_class(out, at + dimensions);
	while (dimensions--)
		buffer_add_string(out, "[]");
	return at;
}

/* The type of the result is left out, as it is for C++. */
static const char *add_descriptor(struct buffer *out, const char *at)
{
	buffer_add_char(out, *at++);
	for (const char *first = at; at && *at != ')';) {
		buffer_add_string(out, at == first ? "" : ", ");
		at = add_type(out, at);
	}
	buffer_add_char(out, ')');
	size_t size = out->size;

	at = at ? add_type(out, at + 1) : NULL;
	out->size = size;
	return at;
}

static const char *add_method(struct buffer *out, const char *at)
{
	at += starts_with(at, "::") ? strlen("::") : 0;
	size_t length = strcspn(at, "(; ");

	buffer_add_char(out, '.');
	buffer_add(out, at, length);
	return !length ? NULL : at[length] == '(' ? add_descriptor(out, at + length) : at + length;
}

bool demangle_java(const char *name, struct buffer *out)
{
	size_t start = out->size;
	const char *rest = add_class(out, name);

	rest = rest ? add_method(out, rest) : NULL;
	if (!rest || *rest)
		out->size = start;
	return out->size > start;
}
