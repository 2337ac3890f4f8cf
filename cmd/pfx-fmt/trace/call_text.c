#include "call_text.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <traceevent/event-parse.h>

#include "../common/values.h"
#include "trace_steps.h"

enum style {
	STYLE_DECIMAL, /* with a sign if the field has one */
	STYLE_HEX,
	STYLE_STRING,
	/* The kernel gives every argument of a system call a whole register, whatever its type. */
	STYLE_WORD, /* decimal if it is small, or else hexadecimal */
	STYLE_WORDS,
	STYLE_INT,
	STYLE_UNSIGNED,
	STYLE_LONG,
	STYLE_POINTER,
	STYLE_MODE,
	STYLE_DIRECTORY,
	STYLE_OPEN_FLAGS,
};

struct value {
	const struct trace_field *field;
	enum style style;
	const struct trace_field *target;	/* what a pointer points to, or NULL */
	const struct tep_print_flag_sym *flags; /* for STYLE_OPEN_FLAGS */
	bool shows_name;
};

typedef VEC(struct value) value_list;

struct call_text {
	const char *function; /* NULL for a system call */
	const struct trace_field *syscall, *error;
	value_list arguments, results;
};

/* The names that the kernel's own format gives to the bits of a field, or NULL. */
static const struct tep_print_flag_sym *find_flags(const struct tep_print_arg *arg,
						   const char *name)
{
	if (arg && arg->type == TEP_PRINT_OP)
		return find_flags(arg->op.left, name) ?: find_flags(arg->op.right, name);
	if (!arg || arg->type != TEP_PRINT_FLAGS)
		return NULL;
	const struct tep_print_arg *field = arg->flags.field;

	return field && field->type == TEP_PRINT_FIELD && !strcmp(field->field.name ?: "", name)
		       ? arg->flags.flags
		       : NULL;
}

static enum style style_of_type(const struct trace_field *field)
{
	static const struct {
		const char *types;
		enum style style;
	} styles[] = {
		{ "?(const )@(int|__s32|@(pid|clockid|timer|mqd|key|key_serial)_t)", STYLE_INT },
		{ "?(const )@(unsigned?( int)|?(__)u32|[ug]id_t)", STYLE_UNSIGNED },
		{ "?(const )@(long|@(size|?(l)off)_t)", STYLE_LONG },
		{ "umode_t", STYLE_MODE },
	};

	if (field->kind != TRACE_NUMBER)
		return STYLE_WORDS;
	if (field->is_pointer)
		return STYLE_POINTER;
	if (!fnmatch("?(old|new|from_|to_)d?(ir)fd", field->name, FNM_EXTMATCH))
		return STYLE_DIRECTORY;
	for (size_t i = 0; i < COUNT_OF(styles); i++)
		if (!fnmatch(styles[i].types, field->type, FNM_EXTMATCH))
			return styles[i].style;
	return STYLE_WORD;
}

static struct value syscall_argument(const struct tracepoint *tracepoint,
				     const struct trace_field *field)
{
	AUTO_FREE char *target = xasprintf("__%s_val", field->name);
	struct value value = { .field = field,
			       .style = style_of_type(field),
			       .target = tracepoint_field(tracepoint, target) };

	for (const struct tep_print_arg *arg = tracepoint->parsed->print_fmt.args;
	     tracepoint->can_print && arg && !value.flags; arg = arg->next)
		value.flags = find_flags(arg, field->name);
	if (value.flags && starts_with(value.flags->str ?: "", "O_"))
		value.style = STYLE_OPEN_FLAGS;
	return value;
}

static struct value probe_value(const struct tracepoint *tracepoint,
				const struct trace_field *field)
{
	return (struct value){
		.field = field,
		.style = field->kind == TRACE_STRING		 ? STYLE_STRING
			 : field->kind == TRACE_ARRAY		 ? STYLE_WORDS
			 : probe_field_is_hex(tracepoint, field) ? STYLE_HEX
								 : STYLE_DECIMAL,
		.shows_name = fnmatch("?(" CALL_RENAMING_PREFIX ")@(arg+([0-9])|retval)",
				      field->name, FNM_EXTMATCH),
	};
}

/* The number of a system call is shown as its name. */
static bool is_shown(const struct trace_field *field, const struct trace_field *number)
{
	return !field->is_common && field != number && !starts_with(field->name, "__");
}

struct call_text *call_text_create(const struct tracepoint *tracepoint, bool is_syscall)
{
	const struct trace_field *duration = call_duration_field(tracepoint), *number = NULL;

	if (!duration)
		return NULL;
	struct call_text *text = xcalloc(1, sizeof(*text));

	if (is_syscall) {
		text->syscall = tracepoint_field(tracepoint, "syscall");
		text->error = tracepoint_field(tracepoint, "errno");
		for (number = tracepoint->fields.items; number < duration && number->is_common;)
			number++;
	} else {
		text->function = tracepoint->parsed->name;
	}
	vec_each(field, &tracepoint->fields) {
		if (!is_shown(field, number) || field == duration || field == text->syscall ||
		    field == text->error)
			continue;
		value_list *list = field < duration ? &text->arguments : &text->results;

		vec_push(list, is_syscall ? syscall_argument(tracepoint, field)
					  : probe_value(tracepoint, field));
	}
	return text;
}

void call_text_destroy(struct call_text *text)
{
	if (!text)
		return;
	vec_release(&text->arguments);
	vec_release(&text->results);
	free(text);
}

static void add_word(struct buffer *out, uint64_t word)
{
	enum { SMALL = 1 << 20 };

	if ((int64_t)word > -SMALL && (int64_t)word < SMALL)
		text_add_signed(out, (int64_t)word, 0);
	else
		add_address(out, word);
}

static void add_words(struct buffer *out, const struct trace_field *field, struct bytes payload)
{
	struct cursor words = cursor_of(call_string(field, payload), field->swap);

	for (bool is_first = true; cursor_left(&words) >= field->item_size; is_first = false) {
		buffer_add_string(out, is_first ? "" : ", ");
		add_word(out, trace_next_number(field, &words));
	}
}

static void add_open_flags(struct buffer *out, const struct tep_print_flag_sym *flag, uint64_t bits)
{
	size_t start = out->size;

	if (!(bits & O_ACCMODE))
		buffer_add_string(out, "O_RDONLY");
	for (; flag && flag->value && flag->str; flag = flag->next) {
		int64_t mask = trace_flag_value(flag->value);

		if (mask > 0 && !(~bits & mask)) {
			buffer_printf(out, "%s%s", out->size > start ? "|" : "", flag->str);
			bits &= ~mask;
		}
	}
	if (bits)
		buffer_printf(out, "%s%#lx", out->size > start ? "|" : "", bits);
}

static void add_number(struct buffer *out, const struct value *value, uint64_t number)
{
	switch (value->style) {
	case STYLE_POINTER:
		if (!number)
			buffer_add_string(out, "NULL");
		else
			add_address(out, number);
		break;
	case STYLE_HEX:
		add_address(out, number);
		break;
	case STYLE_WORD:
		add_word(out, number);
		break;
	case STYLE_DIRECTORY:
	case STYLE_INT:
		if (value->style == STYLE_DIRECTORY && (int32_t)number == AT_FDCWD)
			buffer_add_string(out, "AT_FDCWD");
		else
			text_add_signed(out, (int32_t)number, 0);
		break;
	case STYLE_UNSIGNED:
		text_add_unsigned(out, (uint32_t)number, 0);
		break;
	case STYLE_MODE:
		buffer_printf(out, "%#o", (uint16_t)number);
		break;
	case STYLE_OPEN_FLAGS:
		add_open_flags(out, value->flags, (uint32_t)number);
		break;
	default:
		if (value->style == STYLE_LONG || value->field->is_signed)
			text_add_signed(out, (int64_t)number, 0);
		else
			text_add_unsigned(out, number, 0);
	}
}

/*
 * Adds what a pointer points to, unless the kernel has copied none of it. The kernel marks a string
 * that it has truncated, but not data, whose size is the argument after the pointer.
 */
static bool add_target(struct buffer *out, const struct value *value, struct bytes payload)
{
	struct bytes copied;
	uint64_t size;

	if (!value->target || !trace_whole_bytes(value->target, payload, &copied) || !copied.size)
		return false;
	trace_add_quoted(value->target, payload, out);
	if (value->target->is_data && value->field < value->target &&
	    trace_number(value->field + 1, payload, &size) && size > copied.size)
		buffer_add_string(out, "...");
	return true;
}

static void add_value(struct buffer *out, const struct value *value, struct bytes payload)
{
	uint64_t number = 0;

	if (value->shows_name)
		buffer_printf(out, "%s=", value->field->name);
	if (value->style == STYLE_STRING)
		trace_add_quoted(value->field, payload, out);
	else if (value->style == STYLE_WORDS)
		add_words(out, value->field, payload);
	else if (!trace_number(value->field, payload, &number))
		buffer_add_char(out, '?');
	else if (!number || !add_target(out, value, payload))
		add_number(out, value, number);
}

static void add_values(struct buffer *out, const value_list *values, struct bytes payload)
{
	vec_each(value, values) {
		buffer_add_string(out, value == values->items ? "" : ", ");
		add_value(out, value, payload);
	}
}

static bool returns_address(struct bytes syscall)
{
	static const char *const names[] = { "brk", "mmap", "mmap2", "mremap", "shmat" };

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (bytes_equal(syscall, bytes_of_string(names[i])))
			return true;
	return false;
}

/* The program never sees the errors that make the kernel restart a call. */
static void add_failure(struct buffer *out, struct bytes error)
{
	bool restarts = error.size > strlen("ERESTART") &&
			!memcmp(error.data, "ERESTART", strlen("ERESTART"));

	buffer_add_string(out, restarts ? "? " : "-1 ");
	buffer_add_bytes(out, error);
}

void call_text_add(const struct call_text *text, const struct sample *sample, bool nanoseconds,
		   struct buffer *out)
{
	struct bytes payload = sample_bytes(sample, PART_PAYLOAD);
	struct bytes syscall = call_string(text->syscall, payload);
	struct bytes error = call_string(text->error, payload);

	buffer_add_bytes(out, text->function ? bytes_of_string(text->function) : syscall);
	buffer_add_char(out, '(');
	add_values(out, &text->arguments, payload);
	buffer_add_string(out, text->results.count ? ") = " : ")");
	if (error.size)
		add_failure(out, error);
	else if (text->results.count && returns_address(syscall))
		add_value(
			out,
			&(struct value){ .field = text->results.items->field, .style = STYLE_HEX },
			payload);
	else
		add_values(out, &text->results, payload);
	buffer_add_string(out, " <");
	add_whole_seconds(out, sample->period, 0);
	add_decimals(out, sample->period, nanoseconds);
	buffer_add_char(out, '>');
}
