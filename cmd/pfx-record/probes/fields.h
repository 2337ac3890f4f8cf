/* The fields of a probe, and the terms that give them types: /arg1=string,retval=s32/. */
#pragma once

#include "../events/syntax.h"

enum { ARGUMENTS_MAX = 12 }; /* as many as a marker can have */

/*
 * Fields whose names start with this say which call an entry or a return belongs to. They come
 * last, and are left out of the event's text. pfx-events(7) describes them.
 */
#define CALL_FIELD_PREFIX "__call_"

/* All three are as tracefs spells them: "arg1", "+8(%sp)" and "s32". */
struct probe_field {
	char name[16], fetch[40], type[8];
};

typedef VEC(struct probe_field) probe_fields;

/* Adds a field. Its fetch argument is made by printf. */
void fields_add(probe_fields *fields, const char *name, const char *type, const char *format, ...)
	PRINTF(4);

/* "s32", "u8" and so on, for a size of 1, 2, 4 or 8 bytes. Otherwise NULL. */
const char *integer_type(uint64_t size, bool is_signed);

/* One probe or marker in the text of a -e, which may become many events. */
struct probe_request {
	struct event_text *in;
	size_t first; /* the index of its first selector */
	bool allows_trampoline;
	/* The term that gives each field a type: retval, and then arg1 and up. */
	const struct term *types[1 + ARGUMENTS_MAX];
	bool is_type_used[1 + ARGUMENTS_MAX];
};

/* The terms that only probes take, as refuse_term() lists them. */
#define PROBE_TERMS "arg1 to arg12, retval, trampoline, "

/* Whether a term is one of those that only probes take. */
bool is_probe_term(const char *name);

/* Notes the terms that only probes take. They must outlive the request. */
MUST_CHECK struct error *request_read_terms(struct probe_request *request, const term_list *terms);

/* Gives a field the type that a term has asked for, if one has. */
MUST_CHECK struct error *request_apply_type(struct probe_request *request,
					    struct probe_field *field, bool is_32_bit);

/* Applies the other terms to the request's events, and checks that every type was of use. */
MUST_CHECK struct error *request_finish(struct probe_request *request, const term_list *terms);
