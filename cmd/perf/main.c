/* The stand-in for perf: each of its commands is a pipeline of the five tools. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/report.h"
#include "cli/options.h"
#include "os/file.h"
#include "raw/format.h"
#include "request.h"

/* Without -i or -o, perf takes a standard stream if that is a pipe, and otherwise perf.data. */
static bool is_pipe(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && S_ISFIFO(status.st_mode);
}

static void choose_input(struct pipeline *pipeline)
{
	if (!pipeline->input && !is_pipe(STDIN_FILENO))
		pipeline->input = RAW_USUAL_PATH;
}

static struct error *refuse_operands(const string_vec *operands)
{
	return operands->count ? error_usage("unexpected argument '%s'", operands->items[0]) : NULL;
}

static void add_words(struct pipeline *pipeline, enum recipient tool, const string_vec *words)
{
	vec_each(word, words)
		pipeline_add(pipeline, tool, "%s", *word);
}

static void add_operands(struct pipeline *pipeline, enum recipient tool, const string_vec *operands)
{
	pipeline_add(pipeline, tool, "--");
	add_words(pipeline, tool, operands);
}

/* perf looks up source lines if a field or a key needs them. */
static bool needs_lines(const struct pipeline *pipeline)
{
	vec_each(word, &pipeline->arguments[TO_FMT])
		if (!strcmp(*word, "--format=annotate") ||
		    ((starts_with(*word, "--fields=") || starts_with(*word, "--sort=")) &&
		     strstr(*word, "srcline")))
			return true;
	return false;
}

static void show_samples(struct pipeline *pipeline)
{
	pipeline->runs[TO_SYMBOLIZE] = pipeline->runs[TO_FMT] = true;
	if (needs_lines(pipeline))
		pipeline_add(pipeline, TO_SYMBOLIZE, "--srcline");
}

/* pfx-fmt takes --sort as a request for a report. */
static void show_report(struct pipeline *pipeline, const char *usual_keys)
{
	if (!pipeline_has(pipeline, TO_FMT, "--sort=") &&
	    !pipeline_has(pipeline, TO_FMT, "--format="))
		pipeline_add(pipeline, TO_FMT, "--sort=%s", usual_keys);
	if (pipeline_has(pipeline, TO_FMT, "--quiet"))
		pipeline_add(pipeline, TO_FMT, "--no-header");
	show_samples(pipeline);
}

/* For an option that asks one tool for something other than samples. */
static struct error *run_alone(const struct pipeline *pipeline, enum recipient chosen)
{
	for (enum recipient tool = 0; tool < TOOL_COUNT; tool++)
		if (tool != chosen &&
		    (pipeline->runs[tool] || pipeline_has(pipeline, tool, "--sort")))
			return error_usage("%s shows no samples, so it cannot be combined with %s",
					   vec_last(&pipeline->arguments[chosen]),
					   vec_last(&pipeline->arguments[tool]));
	return NULL;
}

static struct error *plan_record(struct pipeline *pipeline, const string_vec *words)
{
	pipeline->runs[TO_RECORD] = true;
	if (!is_pipe(STDOUT_FILENO)) /* A later -o wins. */
		pipeline_add(pipeline, TO_RECORD, "--output=" RAW_USUAL_PATH);
	add_words(pipeline, TO_RECORD, words);
	return NULL;
}

static struct error *plan_script(struct pipeline *pipeline, const string_vec *operands)
{
	if (operands->count && !pipeline_has(pipeline, TO_FMT, "--script="))
		return error_usage("unexpected argument '%s': name a script with -s, and a "
				   "recording with -i",
				   operands->items[0]);
	if (pipeline_has(pipeline, TO_FILTER, "--list-dlfilters"))
		return run_alone(pipeline, TO_FILTER);
	choose_input(pipeline);
	if (pipeline->runs[TO_DECODE])
		return run_alone(pipeline, TO_DECODE);
	show_samples(pipeline);
	add_operands(pipeline, TO_FMT, operands);
	return NULL;
}

static struct error *plan_report(struct pipeline *pipeline, const string_vec *operands)
{
	TRY(refuse_operands(operands));
	choose_input(pipeline);
	if (pipeline->runs[TO_DECODE])
		return run_alone(pipeline, TO_DECODE);
	show_report(pipeline, "comm,dso,sym");
	return NULL;
}

static struct error *plan_top(struct pipeline *pipeline, const string_vec *operands)
{
	pipeline->runs[TO_RECORD] = true;
	pipeline_add(pipeline, TO_RECORD, "--all-cpus"); /* Any other target narrows it. */
	if (!pipeline_has(pipeline, TO_FMT, "--every="))
		pipeline_add(pipeline, TO_FMT, "--every=2");
	show_report(pipeline, "dso,sym");
	return refuse_operands(operands);
}

static struct error *plan_diff(struct pipeline *pipeline, const string_vec *files)
{
	if (files->count > 2)
		return error_usage("it compares two recordings, and '%s' is a third",
				   files->items[2]);
	pipeline->baseline = files->count == 2 ? files->items[0] : RAW_USUAL_PATH ".old";
	pipeline->input = files->count ? vec_last(files) : RAW_USUAL_PATH;
	show_report(pipeline, "dso,sym");
	return NULL;
}

static struct error *plan_trace(struct pipeline *pipeline, const string_vec *command)
{
	bool has_tasks = pipeline_has(pipeline, TO_RECORD, "--pid=") ||
			 pipeline_has(pipeline, TO_RECORD, "--tid=");

	pipeline->runs[TO_RECORD] = pipeline->runs[TO_FILTER] = true;
	if (!pipeline_has(pipeline, TO_RECORD, "--event="))
		pipeline_add(pipeline, TO_RECORD, "--event=raw_syscalls:*");
	if (!has_tasks && !command->count)
		pipeline_add(pipeline, TO_RECORD, "--all-cpus");
	/* Printing a call takes calls, which must not be traced in turn. */
	if (pipeline_has(pipeline, TO_RECORD, "--all-cpus") ||
	    pipeline_has(pipeline, TO_RECORD, "--cpu=") ||
	    pipeline_has(pipeline, TO_RECORD, "--cgroup="))
		pipeline_add(pipeline, TO_RECORD, "--exclude-perf");
	/* As in perf, a limit on stacks is also a request for them. */
	if (pipeline_has(pipeline, TO_FMT, "--max-stack=") &&
	    !pipeline_has(pipeline, TO_RECORD, "--call-graph="))
		pipeline_add(pipeline, TO_RECORD, "--call-graph=dwarf");
	add_operands(pipeline, TO_RECORD, command);
	pipeline_add(pipeline, TO_FILTER, "--durations");
	pipeline->writes_to_stderr = true;
	show_samples(pipeline);
	return NULL;
}

static struct error *plan_list(struct pipeline *pipeline, const string_vec *patterns)
{
	pipeline->runs[TO_RECORD] = true;
	pipeline_add(pipeline, TO_RECORD, "--list");
	add_operands(pipeline, TO_RECORD, patterns);
	return NULL;
}

static void describe_input(struct pipeline *pipeline, const char *option)
{
	pipeline->runs[TO_DECODE] = true;
	pipeline_add(pipeline, TO_DECODE, "%s", option);
	choose_input(pipeline);
}

static struct error *plan_evlist(struct pipeline *pipeline, const string_vec *operands)
{
	describe_input(pipeline, "--evlist");
	return refuse_operands(operands);
}

static struct error *plan_buildid_list(struct pipeline *pipeline, const string_vec *operands)
{
	describe_input(pipeline, "--buildids");
	return refuse_operands(operands);
}

static const struct command commands[] = {
	{ "record", "[COMMAND]...", "record a command, or a target", "-g ./app", 0, plan_record },
	{ "script", "[-s SCRIPT [ARG]...]", "print a recording's samples, or run a script on them",
	  "-F comm,ip,sym", PERF_SCRIPT, plan_script },
	{ "report", "", "show where a recording's time went", "--sort dso", PERF_REPORT,
	  plan_report },
	{ "top", "", "show where the time goes now", "-F 99 -d 1", PERF_TOP, plan_top },
	{ "diff", "[[OLD] NEW]", "compare two recordings", "before.data after.data", PERF_DIFF,
	  plan_diff },
	{ "trace", "[COMMAND]...", "show system calls and their durations", "-e openat ls",
	  PERF_TRACE, plan_trace },
	{ "list", "[GLOB | KIND]...", "list this machine's events", "'sched:*'", PERF_LIST,
	  plan_list },
	{ "evlist", "", "list a recording's events", "-v", PERF_EVLIST, plan_evlist },
	{ "buildid-list", "", "list the build ids of a recording's binaries", "-i perf.data",
	  PERF_BUILDID_LIST, plan_buildid_list },
};

static struct error *print_help(void)
{
	printf("usage: perf COMMAND [OPTION]...\n\n"
	       "This is pfx " PFX_VERSION ", standing in for perf. Its commands are:\n");
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		printf("  %-14s%s\n", commands[i].name, commands[i].summary);
	printf("  %-14s%s\n\nSee perf COMMAND --help, and pfx-perf(1).\n", "version",
	       "print the version");
	return options_finish_answer();
}

/* Programs look in this text for what they may ask of perf, so it has perf's form. */
static struct error *print_version(int argc, char **argv)
{
	static const char *const features[] = { "dwarf", "libelf",	  "libpfm4", "lzma",
						"aio",	 "libtraceevent", "zstd" };

	for (int i = 1; i < argc; i++)
		if (strcmp(argv[i], "--build-options") != 0)
			return error_usage("unknown option '%s': use --build-options, or none",
					   argv[i]);
	printf("perf version 6.12 (pfx " PFX_VERSION ")\n");
	for (size_t i = 0; argc > 1 && i < COUNT_OF(features); i++)
		printf("%22s: [ on  ]\n", features[i]);
	return options_finish_answer();
}

static struct error *refuse_command(const char *name)
{
	static const struct option_advice alternatives[] = {
		{ "annotate", "perf report --format annotate" },
		{ "probe", "perf record -e uprobe:FILE:FUNCTION, or -e kprobe:FUNCTION" },
		{ "inject", "the recording as it is, since pfx reads build ids and jitdump files" },
		{ "archive buildid-cache", "pfx-symbolize, whose output needs no binaries" },
		{ "sched", "perf record --off-cpu" },
		{ "timechart data", "perf script --format firefox, or --format jsonl" },
		{},
	};
	AUTO_FREE char *advice = options_find_advice(alternatives, name);

	return error_usage("pfx does not stand in for 'perf %s': use %s", name,
			   advice ?: "perf itself, or see perf --help");
}

static struct error *run_command(const struct command *command, int argc, char **argv, int *status)
{
	AUTO(pipeline_release) struct pipeline pipeline = {};
	AUTO_VEC string_vec operands = {};

	if (command->options)
		TRY(request_parse(command, argc, argv, &pipeline, &operands));
	for (int i = 1; !command->options && i < argc; i++)
		vec_push(&operands, argv[i]);
	TRY(command->plan(&pipeline, &operands));
	return pipeline_run(&pipeline, status);
}

/* argv[0] is the first word after "perf". */
static struct error *run(int argc, char **argv, int *status)
{
	if (argc && !strcmp(argv[0], "--no-pager")) /* There never is one. */
		argc--, argv++;
	if (!argc)
		return error_usage("a command is missing: see perf --help");
	bool wants_help = options_has_word("help --help -h", argv[0]);

	if (wants_help && argc == 1)
		return print_help();
	if (options_has_word("version --version -v", argv[0]))
		return print_version(argc, argv);
	if (wants_help) {
		argv[0] = argv[1];
		argv[1] = "--help";
	}
	for (size_t i = 0; i < COUNT_OF(commands); i++)
		if (!strcmp(argv[0], commands[i].name))
			return run_command(&commands[i], argc, argv, status);
	return refuse_command(argv[0]);
}

int main(int argc, char **argv)
{
	struct report report = { .tool = "perf (pfx)" };
	int status = 0;

	reserve_standard_descriptors();
	return report_error(&report, run(argc - 1, argv + 1, &status)) ?: status;
}
