#include <unistd.h>

#include "advice.h"
#include "base/cpu_list.h"
#include "event/attr_text.h"
#include "events/list.h"
#include "events/plan.h"
#include "io/output.h"
#include "kernel/attach.h"
#include "os/file.h"
#include "probes/forms.h"
#include "raw/format.h"
#include "runtimes/environment.h"
#include "session.h"

static const char summary[] =
	"Records a command, or a target for as long as the command runs, in perf's format.\n"
	"While that goes to standard output, the command's output goes to standard error.\n";

static const char examples[] =
	"  pfx-record -g ./app | pfx-symbolize | pfx-fmt\n"
	"  pfx-record --jit -g java -jar app.jar | pfx-symbolize | pfx-fmt --format report\n"
	"  pfx-record -a -g --duration 30 -o cpu.data\n"
	"  pfx-record -p 123 --call-graph dwarf -F 99 | pfx-symbolize | pfx-fmt --format folded\n"
	"  pfx-record -e uprobe:./app:parse -e 'sched:*' ./app | pfx-fmt\n";

struct arguments {
	struct settings settings;
	struct list_options list;
	bool lists, is_dry_run;
	bool wants_usual_chain;	 /* -g was given, and no method. */
	bool has_default_output; /* The output is a file that the user did not name. */
};

static void arguments_release(struct arguments *arguments)
{
	settings_release(&arguments->settings);
}

static struct error *add_event(void *target, const char *text)
{
	vec_push(&((struct settings *)target)->events, (struct event_request){ .text = text });
	return NULL;
}

static struct error *add_filter(void *target, const char *expression)
{
	struct settings *settings = target;

	if (!settings->events.count)
		return error_usage("it must follow the -e that it applies to");
	return option_strings(&vec_last(&settings->events).filters, expression);
}

static struct error *use_usual_chain(void *target, const char *value)
{
	struct arguments *arguments = target;

	arguments->wants_usual_chain |= !arguments->settings.chain.method;
	return NULL;
}

static struct error *use_chain(void *target, const char *value)
{
	struct arguments *arguments = target;

	arguments->wants_usual_chain = false;
	return parse_chain(&arguments->settings.chain, value);
}

/* Most builds of Python have no frame pointers, and any script may start one. */
static enum chain_method usual_chain_method(const struct settings *settings)
{
	return settings->jit && settings_target_command(settings) && settings->command.count &&
			       !command_keeps_frame_pointers(settings->command.items[0])
		       ? CHAIN_DWARF
		       : CHAIN_FRAME_POINTERS;
}

/* An option that adds a field to every sample. */
struct field_option {
	uint64_t *sample_type, fields;
};

static struct error *add_fields(void *target, const char *value)
{
	const struct field_option *option = target;

	*option->sample_type |= option->fields;
	return NULL;
}

#define OPTION_FIELDS(letter, name, fields, help)                                                  \
	OPTION_CALL(letter, name, NULL, add_fields,                                                \
		    (&(struct field_option){ &settings->sample_type, fields }), help)

static struct error *add_word(void *target, const char *word)
{
	return option_strings(&((struct arguments *)target)->settings.command, word);
}

static bool starts_command(const void *target, bool is_operand)
{
	return is_operand && !((const struct arguments *)target)->lists;
}

static struct error *check(const struct arguments *arguments)
{
	const struct settings *settings = &arguments->settings;

	if (settings->frequency && settings->period)
		return error_usage("choose one of -F and -c");
	if (settings->all_user && settings->all_kernel)
		return error_usage("choose one of --all-user and --all-kernel");
	if (settings->children && !settings->pids.count)
		return error_usage("--children needs -p");
	if (settings_attach(settings) && settings->cgroups.count)
		return error_usage("-G records CPUs, so it cannot be combined with -p or -t");
	if (settings->delay == ENDLESS_DELAY && !settings->control)
		return error_usage("-D -1 needs --control, or the recording would never start");
	if (settings->switching.max_files && !settings_switch_output(settings))
		return error_usage("--switch-max-files needs --switch-output");
	if (settings->switching.size && settings->overwrites)
		return error_usage(
			"--overwrite writes only at a snapshot, so --switch-output takes "
			"signal or a time, and not a size");
	if (settings->off_cpu && (settings->cpus.count || settings->cgroups.count))
		return error_usage(
			"--off-cpu follows threads from CPU to CPU, so it cannot be combined with -C or -G: use -p or -a");
	if (settings->off_cpu && (settings->overwrites || settings->control ||
				  settings->all_kernel || settings->kernel_chains))
		return error_usage(
			"--off-cpu cannot be combined with --overwrite, --control, --all-kernel or --kernel-callchains");
	if (!arguments->lists && (arguments->list.names_only || arguments->list.long_descriptions))
		return error_usage("--name-only and --long-desc need --list");
	if (!arguments->lists && !arguments->is_dry_run && settings_target_command(settings) &&
	    !settings->command.count)
		return error_usage(
			"nothing to record: give a command, or -p, -t, -a, -C or -G (see --help)");
	return NULL;
}

static struct error *choose_output(struct arguments *arguments)
{
	struct settings *settings = &arguments->settings;
	const char *cache_size = getenv("PFX_CACHE_SIZE");

	arguments->has_default_output =
		!settings->output_path && !settings_stamp_files(settings) && isatty(STDOUT_FILENO);
	if (arguments->has_default_output || settings_stamp_files(settings))
		settings->output_path = settings->output_path ?: RAW_USUAL_PATH;
	settings->cache_size = USUAL_CACHE_SIZE;
	if (!cache_size || !*cache_size)
		return NULL;
	return error_context(parse_size(&settings->cache_size, cache_size), "PFX_CACHE_SIZE");
}

static struct error *parse(struct report *report, struct arguments *arguments, int argc,
			   char **argv)
{
	struct settings *settings = &arguments->settings;
	bool ignored;
	const struct option_def options[] = {
		OPTION_HEADING("Events"),
		OPTION_CALL('e', "event", "EVENTS", add_event, settings,
			    "see pfx-events(7); the default is cycles"),
		OPTION_CALL(0, "pfm-events", "EVENTS", add_event, settings, NULL),
		OPTION_CALL(0, "filter", "EXPR", add_filter, settings,
			    "test the fields of the -e before it"),
		OPTION_SET(0, "exclude-perf", &settings->excludes_pfx,
			   "leave out the tracepoints of pfx's own tools"),
		OPTION_CALL('F', "freq", "HZ", parse_frequency, &settings->frequency,
			    "samples a second (default 4000), or max"),
		OPTION_CALL('c', "count", "N", parse_period, &settings->period,
			    "a sample every N events"),
		OPTION_SET(0, "off-cpu", &settings->off_cpu,
			   "waits too, with their stacks: a wall-clock profile"),
		OPTION_SET(0, "all-user", &settings->all_user, "as if each event had :u"),
		OPTION_SET(0, "all-kernel", &settings->all_kernel, "as if each event had :k"),
		OPTION_HEADING("Targets, in place of the command"),
		OPTION_CALL('p', "pid", "PIDS", option_ids, &settings->pids, "running processes"),
		OPTION_SET(0, "children", &settings->children,
			   "  and their descendants that exist already"),
		OPTION_CALL('t', "tid", "TIDS", option_ids, &settings->tids, "running threads"),
		OPTION_SET('a', "all-cpus", &settings->all_cpus, "all CPUs"),
		OPTION_CALL('C', "cpu", "CPUS", cpu_list_parse, &settings->cpus,
			    "these CPUs: 0-3,8"),
		OPTION_LIST('G', "cgroup", "CGROUPS", &settings->cgroups, "the tasks of a cgroup"),
		OPTION_SET('i', "no-inherit", &settings->no_inherit,
			   "leave out new threads and children"),
		OPTION_SET(0, "per-thread", &settings->no_inherit, NULL),
		OPTION_CALL('D', "delay", "MS", parse_delay, &settings->delay,
			    "start after this many milliseconds; -1 waits for --control"),
		OPTION_STRING(0, "control", "CHANNEL", &settings->control,
			      "take commands from fifo:PATH[,ACKS] or fd:N[,ACKS]"),
		OPTION_CALL(0, "duration", "SECONDS", parse_duration, &settings->duration,
			    "end after this long; until then, follow daemons too"),
		OPTION_HEADING("What a sample holds"),
		OPTION_CALL('g', NULL, NULL, use_usual_chain, arguments,
			    "the call chain, by frame pointers"),
		OPTION_CALL(0, "call-graph", "METHOD", use_chain, arguments,
			    "the call chain, by fp, dwarf[,SIZE] or lbr"),
		OPTION_SET(0, "user-callchains", &settings->user_chains,
			   "  only its part in user space"),
		OPTION_SET(0, "kernel-callchains", &settings->kernel_chains,
			   "  only its part in the kernel"),
		OPTION_SET(0, "keep-stacks", &settings->keeps_stacks,
			   "  with dwarf: write the stack dumps, to unwind later"),
		OPTION_SET(0, "jit", &settings->jit,
			   "the functions of Java, node, .NET and Python 3.12+"),
		OPTION_FIELDS('d', "data", PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC,
			      "the address of the data"),
		OPTION_FIELDS(0, "phys-data", PERF_SAMPLE_PHYS_ADDR, "its physical address"),
		OPTION_FIELDS(0, "data-page-size", PERF_SAMPLE_DATA_PAGE_SIZE,
			      "the size of its page"),
		OPTION_FIELDS(0, "code-page-size", PERF_SAMPLE_CODE_PAGE_SIZE,
			      "the size of the code's page"),
		OPTION_FIELDS('W', "weight", PERF_SAMPLE_WEIGHT, "the weight, such as a latency"),
		OPTION_FIELDS(0, "sample-cpu", PERF_SAMPLE_CPU, "the CPU"),
		OPTION_FIELDS(0, "all-cgroups", PERF_SAMPLE_CGROUP, "the cgroup"),
		OPTION_FIELDS('R', "raw-samples", PERF_SAMPLE_RAW | PERF_SAMPLE_CPU,
			      "the raw payload, which tracepoints always have"),
		OPTION_CALL('b', "branch-any", NULL, parse_branch_type, &settings->branch_type,
			    "the last branches"),
		OPTION_CALL('j', "branch-filter", "KINDS", parse_branch_type,
			    &settings->branch_type, "the last branches of these kinds"),
		OPTION_CALL('I', "intr-regs", "[=NAMES]", parse_registers,
			    &settings->interrupt_registers, "the registers"),
		OPTION_CALL(0, "user-regs", "[=NAMES]", parse_registers, &settings->user_registers,
			    "the registers of user space"),
		OPTION_CALL('k', "clockid", "CLOCK", parse_clock, &settings->clock,
			    "the clock for timestamps (default monotonic)"),
		OPTION_HEADING("Other records"),
		OPTION_SET(0, "switch-events", &settings->switches, "context switches"),
		OPTION_SET(0, "namespaces", &settings->namespaces, "each task's namespaces"),
		OPTION_HEADING("Output"),
		OPTION_STRING('o', "output", "FILE", &settings->output_path,
			      "write FILE, and keep an earlier one as FILE.old"),
		OPTION_SET('N', "no-buildid-cache", &settings->keeps_no_binaries,
			   "keep no copies of the binaries that samples hit"),
		OPTION_CALL(0, "switch-output", "[=WHEN]", parse_switching, &settings->switching,
			    "start a new file on SIGUSR2, or after 10m or 100M"),
		OPTION_CALL(0, "switch-max-files", "N", option_u32, &settings->switching.max_files,
			    "  keep only the last N of those files"),
		OPTION_SET(0, "timestamp-filename", &settings->stamps_file,
			   "add the time to the name of a finished file"),
		OPTION_CALL(0, "max-size", "SIZE", parse_size, &settings->max_size,
			    "end when the output has this size, such as 2G"),
		OPTION_CALL('z', "compression-level", "[=N]", parse_level,
			    &settings->compression_level, "compress with zstd (default level 1)"),
		OPTION_CALL('m', "mmap-pages", "SIZE", parse_ring_size, &settings->ring_size,
			    "each CPU's ring buffer: pages, or as 8M"),
		OPTION_SET(0, "overwrite", &settings->overwrites,
			   "keep the latest samples; write them on SIGUSR2 and at the end"),
		OPTION_SET('q', "quiet", &report->quiet, "print errors, but no notices"),
		OPTION_HEADING("In place of recording"),
		OPTION_SET(0, "dry-run", &arguments->is_dry_run, "print the events' attributes"),
		OPTION_SET(0, "list", &arguments->lists, "list events: all, or by glob or kind"),
		OPTION_SET(0, "name-only", &arguments->list.names_only, "  only their names"),
		OPTION_SET(0, "long-desc", &arguments->list.long_descriptions,
			   "  with descriptions"),
		/* These options of perf ask for what pfx-record always does, or never needs. */
		OPTION_SET('T', "timestamp", &ignored, NULL),
		OPTION_SET('s', "stat", &ignored, NULL),
		OPTION_SET('P', "period", &ignored, NULL),
		OPTION_SET('B', "no-buildid", &ignored, NULL),
		OPTION_SET('v', "verbose", &ignored, NULL),
		OPTION_SET(0, "buildid-mmap", &ignored, NULL),
		OPTION_SET(0, "buildid-all", &ignored, NULL),
		OPTION_SET(0, "no-bpf-event", &ignored, NULL),
		OPTION_SET(0, "no-buffering", &ignored, NULL),
		OPTION_SET(0, "sample-identifier", &ignored, NULL),
		OPTION_CALL(0, "aio", "[=N]", option_set, &ignored, NULL),
		OPTION_CALL(0, "threads", "[=HOW]", option_set, &ignored, NULL),
		OPTION_CALL(0, "proc-map-timeout", "MS", option_set, &ignored, NULL),
		{},
	};
	const struct command_line line = {
		.tool = report->tool,
		.usage = "[OPTION]... [--] [COMMAND]...\n"
			 "   or: pfx-record --list [GLOB | KIND | sdt BINARY]...",
		.summary = summary,
		.examples = examples,
		.options = options,
		.operand = add_word,
		.operand_target = arguments,
		.yields = starts_command,
		.advise = advise_on_perf_option,
	};

	TRY(options_parse(&line, argc, argv));
	if (settings->command.count)
		vec_push(&settings->command, NULL);
	if (arguments->wants_usual_chain)
		settings->chain.method = usual_chain_method(settings);
	TRY(check(arguments));
	if (!arguments->is_dry_run)
		TRY(attach_drop_missing(settings, report));
	return choose_output(arguments);
}

static struct error *print(struct report *report, const struct arguments *arguments,
			   const struct selectors *selectors)
{
	struct error *error = NULL;
	struct output output;

	signal(SIGPIPE, SIG_IGN);
	TRY(output_open(&output, NULL, 0));
	if (arguments->lists)
		error = list_events(&arguments->settings, &probe_forms, &arguments->list, report,
				    &output.buffer);
	vec_each(selector, &selectors->list) {
		/* The few bytes of stack that -g needs are no part of what the user asked for. */
		const struct event event = selector->unwinding == UNWIND_LEAF
						   ? selector_declared_event(selector)
						   : selector->event;

		if (!selector->is_internal)
			event_add_verbose_line(&event, &output.buffer);
	}
	return error_first(error, output_close(&output));
}

static struct error *run(struct report *report, const struct arguments *arguments, char **argv,
			 struct command *command)
{
	AUTO(selectors_release) struct selectors selectors = { .extension = &probe_forms };

	if (!arguments->lists)
		TRY(plan_events(&arguments->settings, report, &selectors));
	TRY(probe_forms_check(&selectors));
	if (arguments->lists || arguments->is_dry_run)
		return print(report, arguments, &selectors);
	TRY(record(&arguments->settings, &selectors, argv, report, command));
	if (arguments->has_default_output)
		report_notice(report, "wrote %s", arguments->settings.output_path);
	return NULL;
}

int main(int argc, char **argv)
{
	AUTO(arguments_release) struct arguments arguments = { .settings.clock = CLOCK_MONOTONIC };
	struct report report = { .tool = "pfx-record" };
	struct command command = {};

	reserve_standard_descriptors();
	struct error *error =
		parse(&report, &arguments, argc, argv) ?: run(&report, &arguments, argv, &command);

	return error ? report_error(&report, error) : command_pass_on_status(&command);
}
