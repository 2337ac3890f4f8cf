#include "event/tracepoint.h"

#include <ctype.h>
#include <traceevent/event-parse.h>

#include "base/text.h"
#include "config.h"
#include "os/guard.h"

static bool is_number_size(unsigned size)
{
	return size == 1 || size == 2 || size == 4 || size == 8;
}

/* libtraceevent also takes arrays of u8 for strings, but those hold addresses and hashes. */
static bool is_text(const struct tep_format_field *parsed)
{
	return (parsed->flags & TEP_FIELD_IS_STRING) && strstr(parsed->type, "char") &&
	       !strstr(parsed->type, "unsigned") && !strchr(parsed->type, '*');
}

/* For an array of variable length, libtraceevent knows only some names of types. */
static unsigned item_size_of(const struct tep_format_field *parsed)
{
	static const struct {
		const char *word;
		unsigned size;
	} types[] = { { "64", 8 }, { "long long", 8 }, { "32", 4 },
		      { "16", 2 }, { "short", 2 },     { " int[", 4 } };

	if (is_number_size(parsed->elementsize))
		return parsed->elementsize;
	for (size_t i = 0; i < COUNT_OF(types); i++)
		if (strstr(parsed->type, types[i].word) && !strstr(parsed->type, "struct "))
			return types[i].size;
	return 1;
}

static void add_field(struct tracepoint *tracepoint, const struct tep_format_field *parsed,
		      bool is_common, bool swap)
{
	struct trace_field field = {
		.name = parsed->name,
		.type = parsed->type,
		.offset = parsed->offset,
		.size = parsed->size,
		.item_size = parsed->size,
		.is_signed = parsed->flags & TEP_FIELD_IS_SIGNED,
		.is_pointer = parsed->flags & TEP_FIELD_IS_POINTER,
		.is_common = is_common,
		.is_dynamic = parsed->flags & TEP_FIELD_IS_DYNAMIC,
		.is_relative = parsed->type && starts_with(parsed->type, "__rel_loc"),
		.swap = swap,
		.parsed = parsed,
	};

	if (!field.name || !field.type)
		return;
	field.is_dynamic |= field.is_relative; /* libtraceevent before 1.5 knows no __rel_loc */
	if (field.is_dynamic || (parsed->flags & TEP_FIELD_IS_ARRAY) ||
	    !is_number_size(field.size)) {
		field.kind = is_text(parsed) ? TRACE_STRING : TRACE_ARRAY;
		field.item_size = item_size_of(parsed);
	}
	vec_push(&tracepoint->fields, field);
}

struct trace_conversion trace_next_conversion(const char **format)
{
	const char *percent = strchrnul(*format, '%'), *at = percent;
	struct trace_conversion conversion = { .text = bytes_of(*format, percent - *format) };

	if (*at) {
		for (at++; *at && strchr("#-+ .*0123456789hlLzZt", *at); at++)
			conversion.stars += *at == '*';
		conversion.letter = *at;
		at += *at != '\0';
		if (conversion.letter == 'p' && isalpha((unsigned char)*at))
			conversion.extension = *at++;
	}
	conversion.whole = bytes_of(percent, at - percent);
	*format = at;
	return conversion;
}

static void mark_code_field(struct tracepoint *tracepoint, const struct tep_print_arg *argument)
{
	while (argument && argument->type == TEP_PRINT_TYPE)
		argument = argument->typecast.item;
	if (!argument || argument->type != TEP_PRINT_FIELD || !argument->field.name)
		return;
	vec_each(field, &tracepoint->fields)
		if (field->kind == TRACE_NUMBER && !strcmp(field->name, argument->field.name))
			tracepoint->has_code = field->is_code = true;
}

static void mark_code_fields(struct tracepoint *tracepoint)
{
	const char *format = tracepoint->parsed->print_fmt.format;
	const struct tep_print_arg *argument = tracepoint->parsed->print_fmt.args;

	while (argument && *format) {
		struct trace_conversion conversion = trace_next_conversion(&format);

		if (trace_conversion_is_code(&conversion))
			mark_code_field(tracepoint, argument);
		for (int i = conversion.stars + (conversion.letter != '%'); i && argument; i--)
			argument = argument->next;
	}
}

/*
 * The kernel prints the bytes of write(2) with __print_dynamic_array(FIELD, 1), which libtraceevent
 * cannot parse. This turns that into __get_str(FIELD), and returns the field's name, or NULL.
 */
static char *rewrite_data_field(char *format)
{
	static const char old[] = "__print_dynamic_array(", new[] = "            __get_str(";
	char *call = strstr(format, old), *name = call ? call + strlen(old) : NULL;
	char *end = name ? name + strcspn(name, ",)") : NULL;

	if (!end || !starts_with(name, "__") || !starts_with(end, ", 1)"))
		return NULL;
	memcpy(call, new, sizeof(new) - 1);
	memset(end, ' ', strlen(", 1"));
	return bytes_dup(bytes_of(name, end - name));
}

struct parsing {
	const struct event *event;
	const char *format;
	struct tep_handle *tep;
	struct tep_event *parsed;
};

static void parse(void *context)
{
	struct parsing *parsing = context;
	const char *format = parsing->format;

	tep_parse_format(parsing->tep, &parsing->parsed, format, strlen(format),
			 parsing->event->trace_system ?: "");
}

struct tracepoint *tracepoint_create(const struct event *event, bool big_endian, int long_size)
{
	struct tep_handle *tep = event->trace_format ? tep_alloc() : NULL;

	if (!tep)
		return NULL;
	AUTO_FREE char *format = xstrdup(event->trace_format);
	AUTO_FREE char *data_field = rewrite_data_field(format);
	struct parsing parsing = { .event = event, .format = format, .tep = tep };

#if HAVE_TRACE_LOG_LEVELS
	tep_set_loglevel(TEP_LOG_NONE);
#endif
	tep_set_file_bigendian(tep, big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_long_size(tep, long_size);
	if (run_guarded(parse, &parsing))
		return NULL; /* the handle is in no state to be freed */
	struct tep_event *parsed = parsing.parsed;

	if (!parsed) {
		tep_free(tep);
		return NULL;
	}
	struct tracepoint *tracepoint = xcalloc(1, sizeof(*tracepoint));

	tracepoint->parsed = parsed;
	tracepoint->can_print = !(parsed->flags & TEP_EVENT_FL_FAILED) && parsed->print_fmt.format;
	for (struct tep_format_field *f = parsed->format.common_fields; f; f = f->next)
		add_field(tracepoint, f, true, big_endian);
	for (struct tep_format_field *f = parsed->format.fields; f; f = f->next)
		add_field(tracepoint, f, false, big_endian);
	vec_each(field, &tracepoint->fields)
		field->is_data = data_field && !strcmp(field->name, data_field);
	if (tracepoint->can_print)
		mark_code_fields(tracepoint);
	return tracepoint;
}

void tracepoint_destroy(struct tracepoint *tracepoint)
{
	if (!tracepoint)
		return;
	vec_release(&tracepoint->fields);
	tep_free(tracepoint->parsed->tep);
	free(tracepoint);
}

const struct trace_field *tracepoint_field(const struct tracepoint *tracepoint, const char *name)
{
	vec_each(field, &tracepoint->fields)
		if (!strcmp(field->name, name))
			return field;
	return NULL;
}

char *tracepoint_full_name(const struct event *event)
{
	if (!event->trace_system || !event->trace_format ||
	    !starts_with(event->trace_format, "name: "))
		return NULL;
	const char *name = event->trace_format + strlen("name: ");

	return xasprintf("%s:%.*s", event->trace_system, (int)strcspn(name, "\n"), name);
}

int64_t trace_format_id(const char *format)
{
	const char *line = strstr(format, "\nID: ");

	return line ? strtoll(line + strlen("\nID: "), NULL, 10) : -1;
}

bool tracepoint_may_have_code(const struct event *event)
{
	return event->trace_format &&
	       (strcasestr(event->trace_format, "%ps") || strcasestr(event->trace_format, "%pf"));
}

bool trace_whole_bytes(const struct trace_field *field, struct bytes payload, struct bytes *value)
{
	struct cursor cursor = cursor_of(payload, field->swap);
	uint64_t size = field->size;

	cursor_skip(&cursor, field->offset);
	if (field->is_dynamic) {
		uint32_t place = cursor_u32(&cursor);

		if (cursor.overrun)
			return false;
		if (!field->is_relative)
			cursor = cursor_of(payload, field->swap);
		cursor_skip(&cursor, place & 0xffff);
		size = place >> 16;
	} else if (!size) { /* `char text[]` takes the rest */
		size = cursor_left(&cursor);
	}
	*value = cursor_bytes(&cursor, size);
	return !cursor.overrun;
}

bool trace_bytes(const struct trace_field *field, struct bytes payload, struct bytes *value)
{
	bool is_there = trace_whole_bytes(field, payload, value);

	if (is_there && field->kind == TRACE_STRING)
		value->size = strnlen((const char *)value->data, value->size);
	return is_there;
}

void trace_add_quoted(const struct trace_field *field, struct bytes payload, struct buffer *out)
{
	struct bytes value = {};

	(field->is_data ? trace_whole_bytes : trace_bytes)(field, payload, &value);
	text_add_quoted(out, value);
}

void tracepoint_add_code(const struct tracepoint *tracepoint, struct bytes payload,
			 u64_vec *addresses)
{
	uint64_t address;

	vec_each(field, &tracepoint->fields)
		if (field->is_code && trace_number(field, payload, &address) && address)
			vec_push(addresses, address);
}
