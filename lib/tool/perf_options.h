/*
 * Which tool takes each option of perf's commands. The stand-in for perf passes options on by this
 * table, and a reader that is given another tool's option says from it where that belongs.
 * perf record is not here, because pfx-record takes its options as they are.
 */
#pragma once

#include "base/util.h"

enum perf_command {
	PERF_SCRIPT = 1 << 0,
	PERF_REPORT = 1 << 1,
	PERF_TOP = 1 << 2,
	PERF_DIFF = 1 << 3,
	PERF_TRACE = 1 << 4,
	PERF_LIST = 1 << 5,
	PERF_EVLIST = 1 << 6,
	PERF_BUILDID_LIST = 1 << 7,
};

/* The tools in the order of a pipeline, and then what else can become of an option. */
enum recipient {
	TO_RECORD,
	TO_DECODE,
	TO_FILTER,
	TO_SYMBOLIZE,
	TO_FMT,
	TOOL_COUNT,
	TO_NAMERS = TOOL_COUNT, /* pfx-symbolize, and pfx-filter if it runs */
	TO_ALL,			/* each tool that runs */
	TO_STAND_IN,		/* It bears on the pipeline, or its value must be translated. */
	TO_NOBODY,		/* It asks for what pfx does anyway. */
};

struct perf_option {
	unsigned commands; /* those that have it: enum perf_command */
	char letter;	   /* or 0 */
	const char *name;  /* or NULL */
	const char *value; /* as in struct option_def */
	enum recipient recipient;
	const char *spelling; /* the tool's long option, if that is not `name` */
};

/* A zeroed row ends it. */
extern const struct perf_option perf_options[];

/* The tool that stands for a recipient, or NULL. */
const char *recipient_tool(enum recipient recipient);

/*
 * For `advise` of struct command_line: what to use for an option such as "--pid", or NULL. The
 * first is for the readers. The second knows only the options that no tool has.
 */
char *perf_option_advice(const char *option);
char *perf_option_alternative(const char *option);
