#include "cli/options.h"

#include <ctype.h>
#include <getopt.h>
#include <stdio.h>

#include "base/text.h"
#include "os/text_file.h"

#define FILE_PREFIX "file://"

enum {
	OPERAND = 1,	/* how getopt returns one */
	FIRST_ROW = 256 /* it returns a long option as this plus the index of its row */
};

struct error *option_set(void *target, const char *value)
{
	*(bool *)target = true;
	return NULL;
}

struct error *option_string(void *target, const char *value)
{
	*(const char **)target = value;
	return NULL;
}

struct error *option_strings(void *target, const char *value)
{
	vec_push((string_vec *)target, value);
	return NULL;
}

/* Up to the first comma outside brackets. The signs of a C++ operator are not brackets. */
static size_t word_length(const char *text)
{
	size_t length = 0;
	int depth = 0;

	for (; text[length] && (text[length] != ',' || depth > 0); length++) {
		if (starts_with(text + length, "operator"))
			length += strlen("operator") +
				  strspn(text + length + strlen("operator"), "<>=-") - 1;
		else
			depth += !!strchr("<(", text[length]) - !!strchr(">)", text[length]);
	}
	return depth > 0 ? strcspn(text, ",") : length;
}

/* The text does not start with a blank. */
static char *copy_without_end_blanks(struct bytes text)
{
	while (isblank(text.data[text.size - 1]))
		text.size--;
	return bytes_dup(text);
}

static struct error *add_lines(string_vec *list, const char *path)
{
	AUTO(buffer_release) struct buffer text = {};

	TRY(text_file_read(path, &text));
	for (char *rest = buffer_string(&text), *line; (line = strtok_r(rest, "\r\n", &rest));) {
		/* Files that were joined with cat(1) each bring their own mark. */
		line += starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
		if (*(line += strspn(line, " \t")))
			vec_push(list, copy_without_end_blanks(bytes_of_string(line)));
	}
	return NULL;
}

/* Takes the next word off a list, for the caller to free. Returns NULL at the end. */
static char *take_word(const char **list)
{
	*list += strspn(*list, ", \t");
	struct bytes text = bytes_of(*list, word_length(*list));

	*list += text.size;
	return text.size ? copy_without_end_blanks(text) : NULL;
}

static void add_list_files(string_vec *paths, const char *value)
{
	for (char *word; (word = take_word(&value)); free(word))
		if (starts_with(word, FILE_PREFIX))
			vec_push(paths, xstrdup(word + strlen(FILE_PREFIX)));
}

struct error *option_list(void *target, const char *value)
{
	string_vec *list = target;
	size_t before = list->count;

	for (char *next; (next = take_word(&value));) {
		AUTO_FREE char *word = next;

		if (starts_with(word, FILE_PREFIX))
			TRY(add_lines(list, word + strlen(FILE_PREFIX)));
		else
			vec_push(list, TAKE(word));
	}
	return list->count > before ? NULL : error_usage("the list is empty");
}

struct error *option_u32(void *target, const char *value)
{
	uint64_t number;

	if (!text_parse_u64(value, &number) || number > UINT32_MAX)
		return error_usage("'%s' is not a number from 0 to %u", value, UINT32_MAX);
	*(uint32_t *)target = number;
	return NULL;
}

struct error *option_ids(void *ids, const char *value)
{
	AUTO(string_vec_release) string_vec words = {};
	size_t before = ((u32_vec *)ids)->count;

	TRY(option_list(&words, value));
	vec_each(word, &words) {
		AUTO_FREE char *copy = xstrdup(*word);

		for (char *rest = copy, *id; (id = strtok_r(rest, " \t\r\n", &rest));)
			TRY(option_u32(vec_add((u32_vec *)ids), id));
	}
	return ((u32_vec *)ids)->count > before ? NULL : error_usage("the list is empty");
}

static bool is_row(const struct option_def *row)
{
	return row->parse || row->help;
}

static bool has_optional_value(const struct option_def *row)
{
	return row->value && row->value[0] == '[';
}

static void print_row(const struct option_def *row)
{
	enum { HELP_COLUMN = 30 };
	int width = row->letter ? printf("  -%c", row->letter) : printf("    ");

	if (row->name)
		width += printf("%s--%s", row->letter ? ", " : "  ", row->name);
	if (row->value)
		width += printf("%s%s", has_optional_value(row) ? "" : " ", row->value);
	if (width > HELP_COLUMN - 2) {
		putchar('\n');
		width = 0;
	}
	printf("%*s%s\n", HELP_COLUMN - width, "", row->help);
}

struct error *options_finish_answer(void)
{
	return fflush(stdout) ? error_errno("cannot write standard output") : error_done();
}

static struct error *print_help(const struct command_line *line)
{
	printf("usage: %s %s\n\n%s", line->tool, line->usage, line->summary);
	for (const struct option_def *row = line->options; is_row(row); row++)
		if (!row->parse)
			printf("\n%s:\n", row->help);
		else if (row->help)
			print_row(row);
	print_row(&(struct option_def){ .letter = 'h', .name = "help", .help = "print this help" });
	print_row(&(struct option_def){ .name = "version", .help = "print the version" });
	printf("\nExamples:\n%s\nSee %s(1) and pfx(7).\n", line->examples,
	       line->manual ?: line->tool);
	return options_finish_answer();
}

static const struct option_def *find_row(const struct command_line *line, int code)
{
	if (code >= FIRST_ROW)
		return &line->options[code - FIRST_ROW];
	for (const struct option_def *row = line->options; is_row(row); row++)
		if (code && row->letter == code)
			return row;
	return NULL;
}

static struct error *blame_option(struct error *error, const struct option_def *row, int code)
{
	if (error && error->kind == ERROR_FAILURE)
		error->kind = ERROR_USAGE;
	return code < FIRST_ROW ? error_context(error, "-%c", code)
				: error_context(error, "--%s", row->name);
}

bool options_has_word(const char *words, const char *word)
{
	for (size_t length; *words; words += length + !!words[length]) {
		length = strcspn(words, " ");
		if (bytes_equal(bytes_of(words, length), bytes_of_string(word)))
			return true;
	}
	return false;
}

char *options_find_advice(const struct option_advice *table, const char *word)
{
	for (; table->words; table++)
		if (options_has_word(table->words, word))
			return xstrdup(table->instead);
	return NULL;
}

/* Programs that run perf write '-F 99' as one word, and an optional value as in -z=3. */
static const char *value_after_letter(const struct option_def *row, const char *rest)
{
	return rest + (has_optional_value(row) && *rest == '=' ? 1 : strspn(rest, " "));
}

/* getopt_long refused `word`. It has the option's code in optopt, if it knows it. */
static struct error *refuse(const struct command_line *line, bool lacks_value, const char *word)
{
	const struct option_def *row = find_row(line, optopt);

	if (row)
		return blame_option(lacks_value ? error_usage("%s is missing", row->value)
						: error_usage("takes no value"),
				    row, optopt);
	bool is_long = starts_with(word, "--");
	AUTO_FREE char *option = !is_long && isascii(optopt)
					 ? xasprintf("-%c", optopt)
					 : bytes_dup(bytes_of(word, strcspn(word, "=")));

	if (is_long && optopt) /* --help or --version, which have no rows */
		return error_usage("%s: takes no value", option);
	AUTO_FREE char *advice = line->advise ? line->advise(option) : NULL;

	return advice ? error_usage("unknown option '%s': use %s", option, advice)
		      : error_usage("unknown option '%s': see %s --help", option, line->tool);
}

struct error *options_parse(const struct command_line *line, int argc, char **argv)
{
	enum { VERSION = -2 };
	AUTO(buffer_release) struct buffer letters = {};
	AUTO_VEC VEC(struct option) names = {};

	buffer_add_string(&letters, "-:h");
	for (const struct option_def *row = line->options; is_row(row); row++) {
		int colons = !!row->value + has_optional_value(row); /* This is also has_arg. */
		int code = FIRST_ROW + (int)(row - line->options);

		if (row->letter)
			buffer_printf(&letters, "%c%.*s", row->letter, colons, "::");
		if (row->name)
			vec_push(&names, (struct option){ .name = row->name,
							  .has_arg = colons,
							  .val = code });
	}
	vec_push(&names, (struct option){ .name = "help", .val = 'h' });
	vec_push(&names, (struct option){ .name = "version", .val = VERSION });
	vec_push(&names, (struct option){});

	const char *shorts = buffer_string(&letters);

	optind = 0;
	for (int code, word = 1; (code = getopt_long(argc, argv, shorts, names.items, NULL)) != -1;
	     word = optind) {
		const struct option_def *row = find_row(line, code);

		if (line->yields && !row && code != ':' &&
		    line->yields(line->operand_target, code == OPERAND)) {
			optind = word;
			break;
		}
		if (row && optarg && line->list_files)
			add_list_files(line->list_files, optarg);
		if (row) {
			bool is_attached = optarg && code < FIRST_ROW && optarg != argv[optind - 1];
			const char *value = is_attached ? value_after_letter(row, optarg) : optarg;

			TRY(blame_option(row->parse(row->target, value), row, code));
		} else if (code == OPERAND) {
			TRY(line->operand(line->operand_target, optarg));
		} else if (code == 'h') {
			return print_help(line);
		} else if (code == VERSION) {
			printf("%s %s\n", line->tool, PFX_VERSION);
			return options_finish_answer();
		} else {
			return refuse(line, code == ':', argv[word]);
		}
	}
	for (int i = optind; i < argc; i++)
		TRY(line->operand(line->operand_target, argv[i]));
	return NULL;
}
