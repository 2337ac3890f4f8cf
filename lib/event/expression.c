#include "event/expression.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>

/* The kernel's limits. */
enum { LENGTH_MAX = 4096, STRING_MAX = 255 };

/* An operator comes before any other that is a prefix of it. */
enum comparison {
	GLOB,
	UNEQUAL,
	EQUAL,
	AT_MOST,
	LESS,
	AT_LEAST,
	GREATER,
	SHARES_BITS,
	COMPARISONS
};
static const char *const signs[COMPARISONS] = { "~", "!=", "==", "<=", "<", ">=", ">", "&" };

struct node {
	enum { EITHER, BOTH, FIELD, CURRENT_COMM, CURRENT_CPU } kind;
	bool is_negated;
	size_t left, right;

	const struct trace_field *field;
	enum comparison comparison;
	uint64_t number;
	char *text;
};

struct expression {
	VEC(struct node) nodes; /* the last is the root */
};

struct parser {
	const char *text; /* the whole expression, for messages */
	const char *at;	  /* the next character to read */
	const struct tracepoint *tracepoint;
	struct expression *expression;
};

static void skip_spaces(struct parser *parser)
{
	while (isspace((unsigned char)*parser->at))
		parser->at++;
}

static bool take(struct parser *parser, const char *word)
{
	skip_spaces(parser);
	if (!starts_with(parser->at, word))
		return false;
	parser->at += strlen(word);
	return true;
}

static size_t word_length(const char *at)
{
	size_t length = 0;

	while (isalnum((unsigned char)at[length]) || at[length] == '_')
		length++;
	return length;
}

static struct error *refuse_field(const struct parser *parser, const char *name)
{
	AUTO(buffer_release) struct buffer known = {};

	vec_each(field, &parser->tracepoint->fields)
		buffer_printf(&known, "%s, ", field->name);
	if (!*name)
		return error_at(parser->text, parser->at, "expected the name of a field");
	return error_at(parser->text, parser->at,
			"unknown field '%s'\nthe fields are %scomm and cpu", name,
			buffer_string(&known));
}

static struct error *parse_field(struct parser *parser, struct node *node)
{
	AUTO_FREE char *name = bytes_dup(bytes_of(parser->at, word_length(parser->at)));

	node->field = tracepoint_field(parser->tracepoint, name);
	if (node->field)
		node->kind = FIELD;
	else if (!strcmp(name, "comm") || !strcmp(name, "COMM"))
		node->kind = CURRENT_COMM;
	else if (!strcmp(name, "cpu") || !strcmp(name, "CPU") || !strcmp(name, "common_cpu"))
		node->kind = CURRENT_CPU;
	else
		return refuse_field(parser, name);
	if (node->field && node->field->kind == TRACE_ARRAY)
		return error_at(parser->text, parser->at,
				"'%s' is an array, which cannot be compared", name);

	parser->at += strlen(name);
	if (*parser->at == '.')
		return error_at(parser->text, parser->at,
				"only the kernel can test this: use pfx-record --filter");
	return NULL;
}

/* The kernel reads a glob that starts with a digit as plain text. */
static struct error *settle_glob(const struct parser *parser, struct node *node, const char *start)
{
	if (node->text[0] == '!') {
		node->is_negated = true;
		memmove(node->text, node->text + 1, strlen(node->text));
	}
	if (isdigit((unsigned char)node->text[0]))
		node->comparison = EQUAL;
	if (strstr(node->text, "[^") || strstr(node->text, "[:"))
		return error_at(parser->text, start,
				"the kernel's globs have [!...], but no [^...] or [:class:]");
	return NULL;
}

static struct error *parse_string(struct parser *parser, struct node *node, const char *sign)
{
	const char *start = parser->at,
		   *end = *start == '"' || *start == '\'' ? strchr(start + 1, *start) : NULL;

	if (node->comparison > EQUAL)
		return error_at(parser->text, sign, "strings are compared with ==, != or ~");
	if (!end)
		return error_at(parser->text, start, "expected a string in quotes");
	if (end - start - 1 > STRING_MAX)
		return error_at(parser->text, start, "this is over the limit of %d characters",
				STRING_MAX);
	node->text = bytes_dup(bytes_of(start + 1, end - start - 1));
	node->is_negated = node->comparison == UNEQUAL;
	parser->at = end + 1;
	return node->comparison == GLOB ? settle_glob(parser, node, start) : NULL;
}

static struct error *parse_number(struct parser *parser, struct node *node, const char *sign)
{
	const char *start = parser->at;
	bool is_signed = !node->field || node->field->is_signed, is_negative = *start == '-';
	unsigned spare = 64 - 8 * (node->field ? node->field->size : sizeof(int));
	char *end;

	if (node->field && node->field->is_pointer && (*start == '"' || *start == '\''))
		return error_at(
			parser->text, start,
			"the string that this points to was not recorded: use pfx-record --filter");
	if (node->comparison == GLOB || (node->comparison == SHARES_BITS && !node->field))
		return error_at(parser->text, sign, "'%s' does not apply to this field",
				signs[node->comparison]);
	if (!isdigit((unsigned char)start[is_negative]))
		return error_at(parser->text, start, "expected a number");
	if (is_negative && !is_signed)
		return error_at(parser->text, start, "the field is unsigned");
	errno = 0;
	node->number = is_signed ? (uint64_t)strtoll(start, &end, 0) : strtoull(start, &end, 0);
	if (errno || word_length(end))
		return error_at(parser->text, start,
				"this is not a number that the field can be compared with");
	/* The kernel casts the number to the field's type. */
	node->number = is_signed ? (uint64_t)((int64_t)(node->number << spare) >> spare)
				 : node->number << spare >> spare;
	parser->at = end;
	return NULL;
}

static struct error *parse_comparison(struct parser *parser)
{
	struct node *node = vec_add(&parser->expression->nodes);

	TRY(parse_field(parser, node));
	skip_spaces(parser);
	const char *sign = parser->at;

	while (node->comparison < COMPARISONS && !take(parser, signs[node->comparison]))
		node->comparison++;
	if (node->comparison == COMPARISONS)
		return error_at(parser->text, sign, "expected ==, !=, <, <=, >, >=, & or ~");
	skip_spaces(parser);
	bool is_string =
		node->field ? node->field->kind == TRACE_STRING : node->kind == CURRENT_COMM;

	return is_string ? parse_string(parser, node, sign) : parse_number(parser, node, sign);
}

static struct error *parse_chain(struct parser *parser, int kind);

static struct error *parse_term(struct parser *parser)
{
	if (take(parser, "!")) {
		TRY(parse_term(parser));
		vec_last(&parser->expression->nodes).is_negated ^= true;
		return NULL;
	}
	if (!take(parser, "("))
		return parse_comparison(parser);
	TRY(parse_chain(parser, EITHER));
	return take(parser, ")") ? NULL
				 : error_at(parser->text, parser->at, "expected &&, || or )");
}

/* Parses a list of operands that are all joined by &&, or all by ||. */
static struct error *parse_chain(struct parser *parser, int kind)
{
	__auto_type nodes = &parser->expression->nodes;

	TRY(kind == BOTH ? parse_term(parser) : parse_chain(parser, BOTH));
	while (take(parser, kind == BOTH ? "&&" : "||")) {
		size_t left = nodes->count - 1;

		TRY(kind == BOTH ? parse_term(parser) : parse_chain(parser, BOTH));
		vec_push(nodes, (struct node){ kind, .left = left, .right = nodes->count - 1 });
	}
	return NULL;
}

struct error *expression_create(const char *text, const struct tracepoint *tracepoint,
				struct expression **result)
{
	if (strlen(text) >= LENGTH_MAX)
		return error_usage("the expression is over the limit of %d characters",
				   LENGTH_MAX - 1);
	struct parser parser = { .text = text,
				 .at = text,
				 .tracepoint = tracepoint,
				 .expression = xcalloc(1, sizeof(struct expression)) };
	struct error *error = parse_chain(&parser, EITHER);

	if (!error && *parser.at)
		error = error_at(text, parser.at, "expected && or ||");
	if (error)
		expression_destroy(parser.expression);
	else
		*result = parser.expression;
	return error;
}

void expression_destroy(struct expression *expression)
{
	if (!expression)
		return;
	vec_each(node, &expression->nodes)
		free(node->text);
	vec_release(&expression->nodes);
	free(expression);
}

static bool compare_string(const struct node *node, struct bytes value)
{
	if (node->comparison != GLOB)
		return bytes_equal(value, bytes_of_string(node->text));
	AUTO_FREE char *text = bytes_dup(value);

	return !fnmatch(node->text, text, 0);
}

static bool compare_number(const struct node *node, uint64_t value, bool is_signed)
{
	int order = is_signed ? COMPARE((int64_t)value, (int64_t)node->number)
			      : COMPARE(value, node->number);
	const bool results[COMPARISONS] = {
		[UNEQUAL] = order != 0,
		[EQUAL] = order == 0,
		[AT_MOST] = order <= 0,
		[LESS] = (order < 0),
		[AT_LEAST] = order >= 0,
		[GREATER] = (order > 0),
		[SHARES_BITS] = value & node->number,
	};

	return results[node->comparison];
}

static bool compare(const struct node *node, const struct traced_event *event)
{
	struct bytes text;
	uint64_t value;

	if (node->kind == CURRENT_COMM)
		return compare_string(node, bytes_of_string(event->comm));
	if (node->kind == CURRENT_CPU)
		return compare_number(node, event->cpu, true);
	if (node->text)
		return trace_bytes(node->field, event->payload, &text) &&
		       compare_string(node, text);
	return trace_number(node->field, event->payload, &value) &&
	       compare_number(node, value, node->field->is_signed);
}

static bool holds(const struct node *nodes, size_t index, const struct traced_event *event)
{
	const struct node *node = &nodes[index];
	bool result = node->kind == EITHER
			      ? holds(nodes, node->left, event) || holds(nodes, node->right, event)
		      : node->kind == BOTH
			      ? holds(nodes, node->left, event) && holds(nodes, node->right, event)
			      : compare(node, event);

	return result != node->is_negated;
}

bool expression_matches(const struct expression *expression, const struct traced_event *event)
{
	return holds(expression->nodes.items, expression->nodes.count - 1, event);
}
