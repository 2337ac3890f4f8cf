#include "fields.h"

#include <stdio.h>

#include "base/text.h"

static const char *const types[] = { "u8",  "u16", "u32", "u64", "s8",	"s16",	 "s32",
				     "s64", "x8",  "x16", "x32", "x64", "string" };

void fields_add(probe_fields *fields, const char *name, const char *type, const char *format, ...)
{
	struct probe_field *field = vec_add(fields);
	va_list args;

	snprintf(field->name, sizeof(field->name), "%s", name);
	snprintf(field->type, sizeof(field->type), "%s", type);
	va_start(args, format);
	vsnprintf(field->fetch, sizeof(field->fetch), format, args);
	va_end(args);
}

const char *integer_type(uint64_t size, bool is_signed)
{
	for (unsigned i = 0; i < 4; i++)
		if (size == 1U << i)
			return types[4 * is_signed + i];
	return NULL;
}

/* The index of a field in a request's `types`, or -1 for any other name. */
static int field_number(const char *name)
{
	uint64_t number;

	if (!strcmp(name, "retval"))
		return 0;
	if (!starts_with(name, "arg") || !text_parse_u64(name + strlen("arg"), &number))
		return -1;
	return number && number <= ARGUMENTS_MAX ? (int)number : -1;
}

bool is_probe_term(const char *name)
{
	return field_number(name) >= 0 || !strcmp(name, "trampoline");
}

static bool is_type(const char *text)
{
	for (size_t i = 0; text && i < COUNT_OF(types); i++)
		if (!strcmp(text, types[i]))
			return true;
	return false;
}

struct error *request_read_terms(struct probe_request *request, const term_list *terms)
{
	vec_each(term, terms) {
		int number = field_number(term->name.text);
		uint64_t is_on;

		if (!strcmp(term->name.text, "trampoline")) {
			TRY(term_number(request->in, term, &is_on));
			request->allows_trampoline = is_on;
		}
		if (number < 0)
			continue;
		if (!is_type(term->value.text))
			return FAIL_AT(
				request->in, term->value.place ?: term->name.place,
				"'%s' needs a type\nvalid types: string, and s, u or x with 8, 16, 32 or 64, as in s32",
				term->name.text);
		request->types[number] = term;
	}
	return NULL;
}

struct error *request_apply_type(struct probe_request *request, struct probe_field *field,
				 bool is_32_bit)
{
	int number = field_number(field->name);
	const struct term *term = number < 0 ? NULL : request->types[number];

	if (!term)
		return NULL;
	request->is_type_used[number] = true;
	snprintf(field->type, sizeof(field->type), "%s", term->value.text);
	if (strcmp(field->type, "string") != 0)
		return NULL;
	if (is_32_bit && field->fetch[0] != '%')
		return FAIL_AT(
			request->in, term->value.place,
			"the kernel cannot follow a pointer that a 32-bit program keeps in memory");
	AUTO_FREE char *pointer = xstrdup(field->fetch);

	snprintf(field->fetch, sizeof(field->fetch), "+0(%s)", pointer);
	return NULL;
}

struct error *request_finish(struct probe_request *request, const term_list *terms)
{
	struct event_text *in = request->in;

	for (size_t i = 0; i < COUNT_OF(request->types); i++)
		if (request->types[i] && !request->is_type_used[i])
			return FAIL_AT(in, request->types[i]->name.place,
				       "this event has no field '%s' to give a type",
				       request->types[i]->name.text);
	vec_each(term, terms) {
		if (!is_common_term(term->name.text) && !is_probe_term(term->name.text))
			return refuse_term(in, term, PROBE_TERMS);
		for (size_t i = request->first; i < in->selectors->list.count; i++)
			TRY(apply_common_term(in, term, &in->selectors->list.items[i]));
	}
	return NULL;
}
