#include "tool/perf_options.h"

#include "cli/options.h"

enum {
	SUMMARIES = PERF_REPORT | PERF_TOP | PERF_DIFF,
	LIVE = PERF_TOP | PERF_TRACE,
	SAVED = PERF_SCRIPT | PERF_REPORT, /* They show the samples of one file. */
	NAMING = PERF_SCRIPT | SUMMARIES,
	DESCRIBING = PERF_EVLIST | PERF_BUILDID_LIST,
};

/* An option has several rows where perf's commands give it different letters or meanings. */
const struct perf_option perf_options[] = {
	{ SAVED | DESCRIBING, 'i', "input", "FILE", TO_STAND_IN },

	{ PERF_TOP, 'e', "event", "EVENTS", TO_RECORD },
	{ PERF_TRACE, 'e', "expr", "CALLS", TO_STAND_IN },
	{ PERF_TRACE, 0, "event", "CALLS", TO_STAND_IN, "expr" },
	{ PERF_TOP, 'F', "freq", "HZ", TO_RECORD },
	{ PERF_TOP, 'c', "count", "N", TO_RECORD },
	{ LIVE, 'p', "pid", "PIDS", TO_RECORD },
	{ LIVE, 't', "tid", "TIDS", TO_RECORD },
	{ LIVE, 'a', "all-cpus", NULL, TO_RECORD },
	{ LIVE, 'C', "cpu", "CPUS", TO_RECORD },
	{ LIVE, 'G', "cgroup", "CGROUPS", TO_RECORD },
	{ LIVE, 'm', "mmap-pages", "SIZE", TO_RECORD },
	{ LIVE, 0, "call-graph", "METHOD", TO_RECORD },
	{ LIVE, 0, "no-inherit", NULL, TO_RECORD },
	{ PERF_TOP, 'g', NULL, NULL, TO_RECORD },
	{ PERF_TOP, 'K', "hide_kernel_symbols", NULL, TO_RECORD, "all-user" },
	{ PERF_TOP, 'U', "hide_user_symbols", NULL, TO_RECORD, "all-kernel" },
	{ PERF_TRACE, 'D', "delay", "MS", TO_RECORD },
	{ PERF_LIST, 'v', "long-desc", NULL, TO_RECORD },
	{ PERF_LIST, 0, "raw-dump", NULL, TO_RECORD, "name-only" },

	{ SAVED, 0, "header-only", NULL, TO_DECODE, "header" },
	{ SAVED, 'D', "dump-raw-trace", NULL, TO_DECODE, "dump" },
	{ PERF_REPORT, 0, "stats", NULL, TO_DECODE },
	{ PERF_EVLIST, 'v', "verbose", NULL, TO_DECODE },
	{ PERF_EVLIST, 'F', "freq", NULL, TO_DECODE },
	{ PERF_EVLIST, 'g', "group", NULL, TO_DECODE },
	{ PERF_EVLIST, 0, "trace-fields", NULL, TO_DECODE },

	{ SAVED, 'c', "comms", "NAMES", TO_FILTER },
	{ PERF_TOP, 0, "comms", "NAMES", TO_FILTER },
	{ PERF_DIFF, 'C', "comms", "NAMES", TO_FILTER },
	{ SAVED | PERF_DIFF, 0, "pid", "PIDS", TO_FILTER },
	{ SAVED | PERF_DIFF, 0, "tid", "TIDS", TO_FILTER },
	{ SAVED, 'C', "cpu", "CPUS", TO_FILTER },
	{ PERF_DIFF, 0, "cpu", "CPUS", TO_FILTER },
	{ SAVED, 0, "time", "START,STOP", TO_FILTER },
	{ SAVED | PERF_DIFF, 'S', "symbols", "NAMES", TO_FILTER },
	{ PERF_TOP, 0, "symbols", "NAMES", TO_FILTER },
	{ PERF_SCRIPT | PERF_TOP, 0, "dsos", "NAMES", TO_FILTER },
	{ PERF_REPORT | PERF_DIFF, 'd', "dsos", "NAMES", TO_FILTER },
	{ PERF_SCRIPT, 0, "dlfilter", "FILTER.so", TO_FILTER },
	{ PERF_SCRIPT, 0, "dlarg", "ARG", TO_FILTER },
	{ PERF_SCRIPT, 0, "list-dlfilters", NULL, TO_FILTER },
	{ PERF_TRACE, 0, "duration", "MS", TO_STAND_IN },
	{ PERF_TRACE, 0, "failure", NULL, TO_STAND_IN },

	{ SAVED, 0, "inline", NULL, TO_SYMBOLIZE },
	{ SAVED, 0, "no-inline", NULL, TO_SYMBOLIZE },
	{ PERF_SCRIPT, 0, "srcline", NULL, TO_SYMBOLIZE },
	{ NAMING, 0, "symfs", "DIR", TO_NAMERS },
	{ NAMING, 0, "debug-dir", "DIR", TO_NAMERS },
	{ NAMING, 0, "kallsyms", "FILE", TO_NAMERS },
	{ SAVED | PERF_TOP, 'k', "vmlinux", "FILE", TO_NAMERS },
	{ NAMING, 0, "no-demangle", NULL, TO_NAMERS },

	{ PERF_SCRIPT, 'F', "fields", "LIST", TO_FMT },
	{ PERF_SCRIPT, 's', "script", "SCRIPT", TO_FMT },
	{ PERF_SCRIPT, 'g', "gen-script", "LANGUAGE", TO_FMT },
	{ PERF_SCRIPT, 'G', "hide-call-graph", NULL, TO_FMT },
	{ PERF_SCRIPT, 0, "ns", NULL, TO_FMT },
	{ PERF_SCRIPT, 0, "reltime", NULL, TO_FMT },
	{ PERF_SCRIPT, 0, "deltatime", NULL, TO_FMT },
	{ PERF_SCRIPT, 0, "header", NULL, TO_FMT },
	{ PERF_SCRIPT, 0, "stop-bt", "NAMES", TO_FMT },
	{ PERF_SCRIPT, 0, "show-task-events", NULL, TO_FMT },
	{ PERF_SCRIPT, 0, "show-mmap-events", NULL, TO_FMT },
	{ PERF_SCRIPT, 0, "show-switch-events", NULL, TO_FMT },
	{ PERF_SCRIPT, 0, "show-lost-events", NULL, TO_FMT },
	{ PERF_SCRIPT, 0, "show-namespace-events", NULL, TO_FMT },
	{ PERF_SCRIPT, 0, "show-cgroup-events", NULL, TO_FMT },
	{ SAVED, 0, "full-source-path", NULL, TO_FMT },
	{ SAVED | LIVE, 0, "max-stack", "N", TO_FMT },
	{ NAMING | PERF_TRACE, 0, "format", "NAME", TO_FMT },
	{ SUMMARIES, 0, "callers", "GLOB", TO_FMT },
	{ SUMMARIES, 0, "callees", "GLOB", TO_FMT },
	{ SUMMARIES, 's', "sort", "KEYS", TO_STAND_IN },
	{ PERF_REPORT, 'g', "call-graph", "[=none]", TO_STAND_IN },
	/* Without this row, it would pass for an abbreviation of --header-only. */
	{ PERF_REPORT, 0, "header", NULL, TO_STAND_IN },
	{ PERF_TOP, 'd', "delay", "SECONDS", TO_FMT, "every" },
	{ PERF_TRACE, 's', "summary", NULL, TO_STAND_IN },
	{ PERF_TRACE, 'o', "output", "FILE", TO_FMT },

	{ PERF_REPORT | PERF_DIFF, 'q', "quiet", NULL, TO_ALL },

	{ SAVED | PERF_DIFF | DESCRIBING, 'f', "force", NULL, TO_NOBODY },
	{ SAVED, 0, "no-itrace", NULL, TO_NOBODY },
	{ NAMING, 0, "demangle", NULL, TO_NOBODY },
	{ PERF_REPORT | PERF_TOP, 0, "stdio", NULL, TO_NOBODY },
	/* A report always has the number of samples, and the shares with and without callees. */
	{ PERF_REPORT | PERF_TOP, 'n', "show-nr-samples", NULL, TO_NOBODY },
	{ PERF_REPORT | PERF_TOP, 0, "children", NULL, TO_NOBODY },
	{ PERF_REPORT | PERF_TOP, 0, "no-children", NULL, TO_NOBODY },
	{ PERF_TOP, 'z', "zero", NULL, TO_NOBODY },
	{ PERF_TRACE, 'T', "time", NULL, TO_NOBODY },
	{},
};

const char *recipient_tool(enum recipient recipient)
{
	static const char *const tools[] = {
		[TO_RECORD] = "pfx-record", [TO_DECODE] = "pfx-decode",
		[TO_FILTER] = "pfx-filter", [TO_SYMBOLIZE] = "pfx-symbolize",
		[TO_FMT] = "pfx-fmt",	    [TO_NAMERS] = "pfx-symbolize",
	};

	return recipient < COUNT_OF(tools) ? tools[recipient] : NULL;
}

char *perf_option_alternative(const char *option)
{
	static const struct option_advice alternatives[] = {
		{ "--itrace --insn-trace --call-trace --call-ret-trace --xed",
		  "perf itself, which decodes hardware traces" },
		{ "--guestmount --guestvmlinux --guestkallsyms --guestmodules --guest-code",
		  "pfx inside the guest" },
		{ "--tui --gtk", "pfx-fmt -o FILE.svg, which is a flame graph for a browser" },
		{ "--percent-limit --entries", "head(1), since the heaviest rows come first" },
		{ "--field-separator --column-widths", "--format csv or --format tsv" },
		{ "--parent --inverted", "--callers or --callees" },
		{ "--per-event-dump", "pfx-filter -e, once for each event" },
		{ "--show-round-events --show-bpf-events --show-text-poke-events",
		  "pfx-decode --dump" },
		{ "--show-info", "pfx-decode --header" },
		{ "--uid", "-p \"$(pgrep -u USER)\"" },
		{ "--with-summary", "--summary, in a run of its own" },
		{},
	};

	return options_find_advice(alternatives, option);
}

static bool is_spelled(const struct perf_option *row, const char *option)
{
	return starts_with(option, "--") ? row->name && !strcmp(option + 2, row->name)
					 : option[1] == row->letter;
}

char *perf_option_advice(const char *option)
{
	for (const struct perf_option *row = perf_options; row->commands; row++) {
		const char *tool = recipient_tool(row->recipient);

		if (tool && (row->commands & SAVED) && is_spelled(row, option))
			return row->spelling ? xasprintf("%s --%s", tool, row->spelling)
					     : xasprintf("it with %s", tool);
	}
	return perf_option_alternative(option);
}
