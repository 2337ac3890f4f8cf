#include "trace_steps.h"

#include <ctype.h>
#include <traceevent/event-parse.h>

#include "../common/values.h"
#include "base/arena.h"
#include "base/text.h"

enum operation {
	/* Numbers. */
	CONSTANT,
	LOAD,
	OR,
	AND,
	EITHER,
	BOTH,
	EQUAL,
	UNEQUAL,
	LESS,
	GREATER,
	AT_MOST,
	AT_LEAST,
	SHIFT_LEFT,
	SHIFT_RIGHT,
	PLUS,
	MINUS,
	TIMES,
	DIVIDE,
	REMAINDER,
	NOT,
	COMPLEMENT,
	/* Strings. */
	LITERAL,
	STRING,
	FLAGS,
	SYMBOL,
	/* Either. */
	CHOOSE,
};

struct flag {
	int64_t value;
	const char *name;
};

struct node {
	enum operation operation;
	uint64_t constant;
	struct trace_field field;
	uint64_t mask; /* for a LOAD in this machine's byte order: the field's bits in a word */
	const struct node *left, *right, *otherwise;
	const char *text; /* a literal, or what goes between flags */
	const struct flag *flags;
	size_t flag_count;
};

/* How a step prints its value. Those from AS_DECIMAL on need only the room that is made ahead. */
enum style { AS_STRING = 1, AS_POINTER, AS_PRINTF, AS_DECIMAL, AS_HEX };

enum { SHORT_TEXT = 16 };

/* Some text, and then a value. */
struct step {
	struct bytes text;
	char short_text[SHORT_TEXT]; /* its start: a copy of a fixed size needs no call */
	const struct node *value;
	enum style style; /* or 0 if there is no value */
	char extension;	  /* of a pointer */
	char pad;
	bool is_signed;
	uint8_t spare_bits;	/* how many fewer than 64 an integer has */
	uint8_t width;		/* its columns */
	const char *conversion; /* for AS_PRINTF */
};

struct trace_steps {
	const struct tracepoint *tracepoint;
	VEC(struct step) steps;
	size_t room; /* that all of their texts and numbers can need */
	struct arena storage;
};

int64_t trace_flag_value(const char *text)
{
	/* Old kernels left these names in their formats. */
	static const char *const softirqs[] = { "HI",	    "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
						"IRQ_POLL", "TASKLET", "SCHED",	 "HRTIMER", "RCU" };

	if (isdigit((unsigned char)*text))
		return (int64_t)strtoull(text, NULL, 0);
	for (size_t i = 0; i < COUNT_OF(softirqs); i++)
		if (starts_with(text, softirqs[i]) &&
		    !strcmp(text + strlen(softirqs[i]), "_SOFTIRQ"))
			return (int64_t)i;
	return !strcmp(text, "HRTIMER_NORESTART") ? 0 : !strcmp(text, "HRTIMER_RESTART") ? 1 : -1;
}

static uint64_t evaluate(const struct node *node, struct bytes payload);

static ALWAYS_INLINE uint64_t number(const struct node *node, struct bytes payload)
{
	if (LIKELY(node->mask && node->field.offset + sizeof(uint64_t) <= payload.size))
		return load_u64(payload.data + node->field.offset) & node->mask;
	return node->operation == CONSTANT ? node->constant : evaluate(node, payload);
}

static uint64_t evaluate(const struct node *node, struct bytes payload)
{
	uint64_t a;

	if (node->operation == LOAD) {
		trace_number(&node->field, payload, &a);
		return a;
	}
	a = number(node->left, payload);
	if (node->operation == CHOOSE)
		return number(a ? node->right : node->otherwise, payload);
	uint64_t b = number(node->right, payload);
	const uint64_t results[] = {
		[OR] = a | b,
		[AND] = a & b,
		[EITHER] = a || b,
		[BOTH] = a && b,
		[EQUAL] = a == b,
		[UNEQUAL] = a != b,
		[LESS] = (a < b),
		[GREATER] = (a > b),
		[AT_MOST] = a <= b,
		[AT_LEAST] = a >= b,
		[SHIFT_LEFT] = a << b % 64,
		[SHIFT_RIGHT] = a >> b % 64,
		[PLUS] = a + b,
		[MINUS] = a - b,
		[TIMES] = a * b,
		[NOT] = !b,
		[COMPLEMENT] = ~b,
	};

	if (node->operation == DIVIDE || node->operation == REMAINDER)
		return !b ? 0 : node->operation == DIVIDE ? a / b : a % b;
	return results[node->operation];
}

static const struct node *keep(struct trace_steps *steps, struct node node)
{
	return arena_copy(&steps->storage, bytes_of(&node, sizeof(node)));
}

static const struct node *constant(struct trace_steps *steps, uint64_t value)
{
	return keep(steps, (struct node){ CONSTANT, value });
}

static const struct node *combine(struct trace_steps *steps, enum operation operation,
				  const struct node *left, const struct node *right)
{
	struct node node = { operation, .left = left, .right = right };

	if (!left || !right)
		return NULL;
	if (left->operation == CONSTANT && right->operation == CONSTANT)
		return constant(steps, evaluate(&node, bytes_of(NULL, 0)));
	return keep(steps, node);
}

/* libtraceevent never extends a sign: a cast only cuts bits off, and a field is unsigned. */
static uint64_t cast_mask(const char *type)
{
	static const struct {
		const char *type;
		uint64_t mask;
	} casts[] = { { "u8", UINT8_MAX },   { "s8", UINT8_MAX },   { "char", UINT8_MAX },
		      { "u16", UINT16_MAX }, { "s16", UINT16_MAX }, { "short", UINT16_MAX },
		      { "u32", UINT32_MAX }, { "s32", UINT32_MAX }, { "int", UINT32_MAX } };

	type += starts_with(type, "unsigned ") ? strlen("unsigned ") : 0;
	for (size_t i = 0; i < COUNT_OF(casts); i++)
		if (!strcmp(type, casts[i].type))
			return casts[i].mask;
	return UINT64_MAX;
}

static const struct trace_field *field_of(const struct trace_steps *steps,
					  const struct tep_print_arg *arg)
{
	const char *name = !arg				   ? NULL
			   : arg->type == TEP_PRINT_FIELD  ? arg->field.name
			   : arg->type == TEP_PRINT_STRING ? arg->string.string
							   : NULL;

	return name ? tracepoint_field(steps->tracepoint, name) : NULL;
}

/* A number, or with an index one of a fixed array of them. */
static const struct node *load(struct trace_steps *steps, const struct trace_field *field,
			       const struct node *index)
{
	if (!field || field->is_dynamic || field->kind != (index ? TRACE_ARRAY : TRACE_NUMBER) ||
	    (index &&
	     (index->operation != CONSTANT || index->constant >= field->size / field->item_size ||
	      field->item_size != field->parsed->elementsize)))
		return NULL;
	struct node node = { LOAD, .field = *field };

	node.field.is_signed = false;
	node.mask = field->swap ? 0 : UINT64_MAX >> (64 - 8 * field->item_size);
	node.field.offset += index ? index->constant * field->item_size : 0;
	return keep(steps, node);
}

typedef const struct node *compiler(struct trace_steps *steps, const struct tep_print_arg *arg);

static compiler compile_number;

static const struct node *compile_choice(struct trace_steps *steps, const struct tep_print_arg *arg,
					 compiler *compile_branch)
{
	const struct tep_print_arg *branches = arg->op.right;

	if (!branches || branches->type != TEP_PRINT_OP)
		return NULL;
	struct node node = { CHOOSE, .left = compile_number(steps, arg->op.left),
			     .right = compile_branch(steps, branches->op.left),
			     .otherwise = compile_branch(steps, branches->op.right) };

	return node.left && node.right && node.otherwise ? keep(steps, node) : NULL;
}

static const struct node *compile_operator(struct trace_steps *steps,
					   const struct tep_print_arg *arg)
{
	static const char *const operators[] = {
		[OR] = "|", "&",  "||", "&&", "==", "!=", "<", ">", "<=", ">=",
		"<<",	    ">>", "+",	"-",  "*",  "/",  "%", "!", "~",
	};
	const char *sign = arg->op.op ?: "";

	if (!strcmp(sign, "?"))
		return compile_choice(steps, arg, compile_number);
	const struct node *right = compile_number(steps, arg->op.right);

	if (!strcmp(sign, "["))
		return right ? load(steps, field_of(steps, arg->op.left), right) : NULL;
	for (size_t operation = OR; operation < COUNT_OF(operators); operation++)
		if (!strcmp(sign, operators[operation]))
			return combine(steps, operation, compile_number(steps, arg->op.left),
				       right);
	return NULL;
}

static const struct node *compile_number(struct trace_steps *steps, const struct tep_print_arg *arg)
{
	switch (arg ? arg->type : TEP_PRINT_FUNC) {
	case TEP_PRINT_NULL:
		return constant(steps, 0);
	case TEP_PRINT_ATOM:
		return constant(steps, strtoull(arg->atom.atom, NULL, 0));
	case TEP_PRINT_FIELD:
		return load(steps, field_of(steps, arg), NULL);
	case TEP_PRINT_TYPE: {
		const struct node *item = compile_number(steps, arg->typecast.item);
		uint64_t mask = cast_mask(arg->typecast.type ?: "");

		return mask == UINT64_MAX ? item : combine(steps, AND, item, constant(steps, mask));
	}
	case TEP_PRINT_OP:
		return compile_operator(steps, arg);
	default:
		return NULL;
	}
}

static const struct node *compile_flags(struct trace_steps *steps, struct node node,
					const struct tep_print_flag_sym *list)
{
	AUTO_VEC VEC(struct flag) flags = {};

	for (; list; list = list->next) {
		if (!list->value || !list->str)
			return NULL;
		vec_push(&flags, (struct flag){ trace_flag_value(list->value), list->str });
	}
	node.flags = arena_copy(&steps->storage,
				bytes_of(flags.items, flags.count * sizeof(struct flag)));
	node.flag_count = flags.count;
	return node.left ? keep(steps, node) : NULL;
}

static const struct node *compile_string(struct trace_steps *steps, const struct tep_print_arg *arg)
{
	const struct trace_field *field = field_of(steps, arg);

	if (field)
		return field->kind == TRACE_STRING &&
				       field->is_dynamic == (arg->type == TEP_PRINT_STRING) &&
				       (!field->is_dynamic || field->size == 4)
			       ? keep(steps, (struct node){ STRING, .field = *field })
			       : NULL;
	switch (arg ? arg->type : TEP_PRINT_FUNC) {
	case TEP_PRINT_ATOM:
		return keep(steps, (struct node){ LITERAL, .text = arg->atom.atom ?: "" });
	case TEP_PRINT_FLAGS:
		return compile_flags(steps,
				     (struct node){ FLAGS,
						    .left = compile_number(steps, arg->flags.field),
						    .text = arg->flags.delim ?: "" },
				     arg->flags.flags);
	case TEP_PRINT_SYMBOL:
		return compile_flags(
			steps,
			(struct node){ SYMBOL, .left = compile_number(steps, arg->symbol.field) },
			arg->symbol.symbols);
	case TEP_PRINT_OP:
		return !strcmp(arg->op.op ?: "", "?") ? compile_choice(steps, arg, compile_string)
						      : NULL;
	default:
		return NULL;
	}
}

/* Reads what lies between the % and the letter of a number's conversion. */
static bool compile_integer(struct trace_steps *steps, const char *at, char letter,
			    struct step *step)
{
	int flags_length = (int)strspn(at, "#-.0123456789");
	const char *size = at + flags_length;
	bool has_zeros = *at == '0';
	char *end;

	step->spare_bits = 64 - (size[0] == 'h'	     ? size[1] == 'h' ? 8 : 16
				 : size[0] == letter ? 32
						     : 64);
	step->is_signed = letter == 'd' || letter == 'i';
	step->width = *at == '-' ? 0 : strtoul(at, &end, 10);
	if (!strchr("diuxXo", letter) || strcspn(size, "diuxXo") != strspn(size, "hlLz") ||
	    strspn(size, "hlLz") > 2 || flags_length > 4)
		return false;
	if (*at == '-' || end != size || flags_length > 2 || strchr("Xo", letter) ||
	    (has_zeros && step->is_signed)) {
		AUTO_FREE char *conversion = xasprintf("%%%.*sl%c", flags_length, at, letter);

		step->conversion = arena_copy(&steps->storage, bytes_of_string(conversion));
		step->style = AS_PRINTF;
	} else {
		step->style = letter == 'x' ? AS_HEX : AS_DECIMAL;
		step->pad = has_zeros ? '0' : ' ';
	}
	return true;
}

static bool compile_step(struct trace_steps *steps, const struct trace_conversion *conversion,
			 const struct tep_print_arg *arg, struct step *step)
{
	char letter = conversion->letter;

	step->extension = conversion->extension;
	step->value = letter == 's' ? compile_string(steps, arg) : compile_number(steps, arg);
	if (!step->value)
		return false;
	if (letter != 's' && letter != 'p')
		return compile_integer(steps, (const char *)conversion->whole.data + 1, letter,
				       step);
	step->style = letter == 's' ? AS_STRING : AS_POINTER;
	return conversion->whole.size ==
	       (letter == 'p' && trace_conversion_is_code(conversion) ? 3 : 2);
}

static bool compile(struct trace_steps *steps)
{
	const struct tep_print_fmt *print = &steps->tracepoint->parsed->print_fmt;
	const struct tep_print_arg *arg = print->args;

	for (const char *format = print->format; *format; format++)
		if (*format == '\\' || iscntrl((unsigned char)*format) || (*format & 0x80))
			return false;
	for (const char *format = print->format; *format;) {
		struct trace_conversion conversion = trace_next_conversion(&format);
		struct step step = { conversion.text };

		if (conversion.letter == '%' && conversion.whole.size == 2) {
			step.text.size++;
		} else if (conversion.whole.size) {
			if (!arg || !conversion.letter ||
			    !compile_step(steps, &conversion, arg, &step))
				return false;
			arg = arg->next;
		}
		memcpy(step.short_text, step.text.data, MIN(step.text.size, SHORT_TEXT));
		vec_push(&steps->steps, step);
		steps->room += MAX(step.text.size, SHORT_TEXT) + step.width + TEXT_NUMBER_ROOM;
	}
	return true;
}

struct trace_steps *trace_steps_create(const struct tracepoint *tracepoint)
{
	struct trace_steps *steps = xcalloc(1, sizeof(*steps));

	steps->tracepoint = tracepoint;
	if (tracepoint->can_print && !(tracepoint->parsed->flags & TEP_EVENT_FL_ISFTRACE) &&
	    compile(steps))
		return steps;
	trace_steps_destroy(steps);
	return NULL;
}

void trace_steps_destroy(struct trace_steps *steps)
{
	if (!steps)
		return;
	vec_release(&steps->steps);
	arena_release(&steps->storage);
	free(steps);
}

bool trace_steps_need_no_escapes(const struct trace_steps *steps)
{
	vec_each(step, &steps->steps)
		if (step->style == AS_STRING || step->extension)
			return false;
	return true;
}

static void add_flags(const struct node *node, uint64_t value, struct buffer *out)
{
	const char *between = "";

	for (const struct flag *flag = node->flags; flag < node->flags + node->flag_count; flag++) {
		if (!value && flag->value < 0) {
			buffer_add_string(out, flag->name);
			return;
		}
		if (flag->value > 0 && !(~value & flag->value)) {
			buffer_add_string(out, between);
			buffer_add_string(out, flag->name);
			between = node->text;
			value &= ~flag->value;
		}
	}
	if (value) {
		buffer_add_string(out, between);
		add_address(out, value);
	}
}

static void add_symbolic(const struct node *node, uint64_t value, struct buffer *out)
{
	for (size_t i = 0; i < node->flag_count; i++) {
		if ((uint64_t)node->flags[i].value == value) {
			buffer_add_string(out, node->flags[i].name);
			return;
		}
	}
	add_address(out, value);
}

static NEVER_INLINE void add_string(const struct node *node, struct bytes payload,
				    struct buffer *out)
{
	struct bytes text;

	while (node->operation == CHOOSE)
		node = number(node->left, payload) ? node->right : node->otherwise;
	if (node->operation == LITERAL)
		buffer_add_string(out, node->text);
	else if (node->operation == FLAGS)
		add_flags(node, number(node->left, payload), out);
	else if (node->operation == SYMBOL)
		add_symbolic(node, number(node->left, payload), out);
	else if (node->field.is_data)
		trace_add_quoted(&node->field, payload, out);
	else if (trace_bytes(&node->field, payload, &text))
		buffer_add_bytes(out, text);
}

static ALWAYS_INLINE uint64_t integer(const struct step *step, struct bytes payload)
{
	unsigned spare = step->spare_bits;
	uint64_t value = number(step->value, payload);

	if (LIKELY(!spare))
		return value;
	return step->is_signed ? (uint64_t)((int64_t)(value << spare) >> spare)
			       : value << spare >> spare;
}

static ALWAYS_INLINE char *put_integer(char *at, const struct step *step, uint64_t value)
{
	if (step->style == AS_HEX)
		return text_put_hex(at, value, step->width, step->pad);
	bool is_negative = step->is_signed && (int64_t)value < 0;

	return text_put_decimal(at, is_negative ? -value : value, is_negative, step->width,
				step->pad);
}

static NEVER_INLINE void add_pointer(const struct step *step, uint64_t value, function_finder *find,
				     void *context, struct buffer *out)
{
	uint64_t start = 0;
	const char *name = step->extension ? find(context, value, &start) : NULL;

	if (name) {
		buffer_add_string(out, name);
		if (isupper(step->extension)) {
			buffer_add_char(out, '+');
			add_address(out, value - start);
		}
	} else if (value || step->extension) {
		add_address(out, value);
	} else {
		buffer_add_string(out, "(nil)");
	}
}

void trace_steps_run(const struct trace_steps *steps, struct bytes payload, function_finder *find,
		     void *context, struct buffer *out)
{
	const struct step *step = steps->steps.items;
	char *at = buffer_room(out, steps->room);

	for (size_t left = steps->steps.count; left; left--, step++) {
		if (LIKELY(step->text.size <= SHORT_TEXT))
			memcpy(at, step->short_text, SHORT_TEXT);
		else
			memcpy(at, step->text.data, step->text.size);
		at += step->text.size;
		if (LIKELY(step->style >= AS_DECIMAL)) {
			at = put_integer(at, step, integer(step, payload));
		} else if (step->style) {
			out->size = at - out->data;
			if (step->style == AS_STRING)
				add_string(step->value, payload, out);
			else if (step->style == AS_POINTER)
				add_pointer(step, number(step->value, payload), find, context, out);
			else
				buffer_printf(out, step->conversion, integer(step, payload));
			at = buffer_room(out, steps->room);
		}
	}
	out->size = at - out->data;
}
