/*
 * Command lines. A tool lists its options once, in a table; parsing (by getopt_long), --help and
 * --version all come from it.
 */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#define PFX_VERSION "0.2"

/* Takes one use of an option. `value` is NULL for a flag, and otherwise points into argv. */
typedef struct error *option_parser(void *target, const char *value);

/* A row with only `help` is a heading. A zeroed row ends the table. */
struct option_def {
	char letter;	   /* or 0 */
	const char *name;  /* or NULL */
	const char *value; /* its name in --help: NULL for a flag, "[=NAME]" if optional */
	const char *help;  /* NULL for another spelling of the row before, left out of --help */
	option_parser *parse;
	void *target;
};

option_parser option_set, option_string, option_strings, option_u32;

/*
 * Adds copies of the words between commas to a string_vec. Commas inside <> or () do not count, so
 * that a C++ name stays whole. As in perf, file://PATH stands for the lines of that file.
 */
option_parser option_list;

/* Adds the numbers between commas, blanks or newlines to a u32_vec. */
option_parser option_ids;

/* Rows for plain variables: a bool, a string, a string_vec and a uint32_t. */
#define OPTION_TYPED(type, target) _Generic(target, __typeof__(type) * : (target))
#define OPTION_SET(letter, name, target, help)                                                     \
	{                                                                                          \
		letter, name, NULL, help, option_set, OPTION_TYPED(bool, target)                   \
	}
#define OPTION_STRING(letter, name, value, target, help)                                           \
	{                                                                                          \
		letter, name, value, help, option_string, OPTION_TYPED(const char *, target)       \
	}
#define OPTION_STRINGS(letter, name, value, target, help)                                          \
	{                                                                                          \
		letter, name, value, help, option_strings, OPTION_TYPED(string_vec, target)        \
	}
#define OPTION_LIST(letter, name, value, target, help)                                             \
	{                                                                                          \
		letter, name, value, help, option_list, OPTION_TYPED(string_vec, target)           \
	}
#define OPTION_U32(letter, name, value, target, help)                                              \
	{                                                                                          \
		letter, name, value, help, option_u32, OPTION_TYPED(uint32_t, target)              \
	}
/* A row with a parser of the tool's own. Its errors count as wrong usage, and name the option. */
#define OPTION_CALL(letter, name, value, parse, target, help)                                      \
	{                                                                                          \
		letter, name, value, help, parse, target                                           \
	}
#define OPTION_HEADING(text)                                                                       \
	{                                                                                          \
		.help = (text)                                                                     \
	}

struct command_line {
	const char *tool;
	const char *manual;  /* the name of its page, if that is not the tool's */
	const char *usage;   /* what follows the tool's name */
	const char *summary; /* ends in a newline, as do the examples */
	const char *examples;
	const struct option_def *options;

	/* Takes each operand, in its order among the options. */
	option_parser *operand;
	void *operand_target;
	/*
	 * If set, is asked about each operand and unknown option, with the same target. Once it
	 * says yes, that word and all after it are operands: those of a command or a script.
	 */
	bool (*yields)(const void *target, bool is_operand);

	/* If set, gets a copy of each PATH that an option's list names as file://PATH. */
	string_vec *list_files;

	/* If set, gives what to use in place of an unknown option, to be freed, or else NULL. */
	char *(*advise)(const char *option);
};

/* Returns an ERROR_DONE after answering --help or --version. */
MUST_CHECK struct error *options_parse(const struct command_line *line, int argc, char **argv);

/* Flushes such an answer, and returns ERROR_DONE if it was written. */
MUST_CHECK struct error *options_finish_answer(void);

/* Whether the word is one of those that spaces separate. */
bool options_has_word(const char *words, const char *word);

struct option_advice {
	const char *words; /* separated by spaces; NULL ends the table */
	const char *instead;
};

/* A copy of what to use in place of the word, or NULL. */
char *options_find_advice(const struct option_advice *table, const char *word);
