#include "symbolize/unnamed_stats.h"

#include "base/text.h"
#include "symbolize/percent.h"

enum {
	MODULES_SHOWN = 5,
	MODULES_COUNTED = 10000, /* every process with generated code is one */
};

void unnamed_stats_release(struct unnamed_stats *stats)
{
	strings_release(&stats->names);
	map_release(&stats->index);
	vec_release(&stats->modules);
}

uint32_t unnamed_stats_counter(struct unnamed_stats *stats, const struct module *module,
			       enum unnamed_reason reason, enum runtime runtime)
{
	struct bytes text = bytes_of_string(module->name);

	if (reason == UNNAMED_MISSING && ends_with(module->name, ".dll"))
		reason = UNNAMED_DLL;
	if (stats->modules.count >= MODULES_COUNTED && !strings_find(&stats->names, text))
		text = bytes_of_string("(further modules)");
	uint32_t name = strings_add(&stats->names, text);
	uint64_t cause = reason * RUNTIMES + runtime;

	if (!map_get(&stats->index, name, cause)) {
		vec_push(&stats->modules, (struct unnamed_module){ name, reason, runtime });
		map_put(&stats->index, name, cause, stats->modules.count);
	}
	return map_get(&stats->index, name, cause);
}

static int most_samples_first(const void *a, const void *b)
{
	return COMPARE(((const struct unnamed_module *)b)->samples,
		       ((const struct unnamed_module *)a)->samples);
}

void unnamed_stats_report(struct unnamed_stats *stats, struct report *report)
{
	static const char *const reasons[UNNAMED_KINDS] = {
		[UNNAMED_STRIPPED] = "stripped: install its debug symbols, or use --debug-dir",
		[UNNAMED_MISSING] = "missing: use --symfs, --debug-dir or DEBUGINFOD_URLS",
		[UNNAMED_DLL] =
			"pfx reads no names from a DLL: for .NET's precompiled code, set DOTNET_ReadyToRun=0, as pfx-record --jit does",
		[UNNAMED_OTHER_BUILD] =
			"a different build is at that path: use --debug-dir for the recorded one",
		[UNNAMED_MAY_HAVE_CHANGED] =
			"the file's times changed after it was mapped: if its contents did not, use --symfs /",
		[UNNAMED_KALLSYMS_INCOMPLETE] =
			"the copy of kallsyms is truncated or has gaps: use a complete one, or --vmlinux",
		[UNNAMED_UNVERIFIED] =
			"recorded on another host without a build id: use --symfs to vouch for a copy",
		[UNNAMED_KERNEL_MISSING] =
			"missing, as this is not the recorded kernel: use --kallsyms or --vmlinux",
		[UNNAMED_KERNEL_HIDDEN] =
			"/proc/kallsyms hides its addresses: run as root, or use --kallsyms",
		[UNNAMED_TRUNCATED_MAP] =
			"the last line of its list of names has no end, and is left out: add a newline if it is whole",
		[UNNAMED_JIT_MISSING] =
			"generated code, missing from any perf map or jitdump of this host",
		[UNNAMED_JIT_UNTRUSTED] =
			"not trusted: it belongs neither to the process's owner nor to root",
		[UNNAMED_JIT_AMBIGUOUS] =
			"addresses were reused at unknown times: record with pfx-record",
		[UNNAMED_JIT_CHANGING] =
			"sampled just as the address was being reused: a jitdump has exact times, unlike a perf map",
	};
	static const char *const remedies[RUNTIMES] = {
		[RUNTIME_JAVA] =
			"Java's code: record with pfx-record --jit, which works with -p too",
		[RUNTIME_NODE] =
			"node's code: start it with pfx-record --jit, or with --perf-basic-prof",
		[RUNTIME_DOTNET] =
			".NET's code: start it with pfx-record --jit, or with DOTNET_PerfMapEnabled=3 and DOTNET_ReadyToRun=0",
	};
	AUTO(buffer_release) struct buffer list = {};
	size_t count = 0;

	vec_sort(&stats->modules, most_samples_first);
	vec_each(module, &stats->modules) {
		if (!module->samples || ++count > MODULES_SHOWN)
			continue;
		buffer_printf(&list, "\n  %5.1f%%  ",
			      notice_percent(module->samples, stats->samples));
		text_add_escaped(&list, strings_bytes(&stats->names, module->name));
		buffer_printf(&list, ": %s", remedies[module->runtime] ?: reasons[module->reason]);
	}
	if (count > MODULES_SHOWN)
		buffer_printf(&list, "\n          and %zu more", count - MODULES_SHOWN);
	if (count)
		report_notice(report, "samples have unnamed frames in these modules:%s",
			      buffer_string(&list));
}
