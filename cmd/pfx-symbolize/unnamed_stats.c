#include "unnamed_stats.h"

#include "base/text.h"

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
			       enum unnamed_reason reason)
{
	struct bytes text = bytes_of_string(module->name);

	if (stats->modules.count >= MODULES_COUNTED && !strings_find(&stats->names, text))
		text = bytes_of_string("(further modules)");
	uint32_t name = strings_add(&stats->names, text);

	if (!map_get(&stats->index, name, reason)) {
		vec_push(&stats->modules, (struct unnamed_module){ name, reason });
		map_put(&stats->index, name, reason, stats->modules.count);
	}
	return map_get(&stats->index, name, reason);
}

/* Without frame pointers, the sampled function is followed by nothing, or by rubbish. */
static bool lacks_callers(const struct catalog *catalog, struct ids frames)
{
	size_t mapped = 0;

	while (frames.count-- && mapped < 2 &&
	       catalog_location(catalog, frames.items[frames.count])->mode == PERF_RECORD_MISC_USER)
		mapped += catalog_site_of(catalog, frames.items[frames.count])->module != 0;
	return mapped == 1;
}

void unnamed_stats_count_chain(struct unnamed_stats *stats, const struct catalog *catalog,
			       const struct sample *sample)
{
	const struct event *event = sample_event(catalog, sample);
	struct ids frames = sample_ids(sample, PART_FRAMES);
	uint64_t cut = sample_number(sample, PART_TRUNCATION);

	stats->chains++;
	if (!event_samples(event, PERF_SAMPLE_STACK_USER) && (!cut || frames.count > 2) &&
	    lacks_callers(catalog, frames)) {
		stats->callerless++;
		cut = NOT_TRUNCATED;
	}
	stats->cut[cut < TRUNCATION_KINDS ? cut : TRUNCATED_BAD_FRAME]++;
	if (cut == TRUNCATED_DUMP_FULL)
		stats->full_dump_size = event->attr.sample_stack_user;
}

static double percent(uint64_t part, uint64_t whole)
{
	return MAX(100 * (double)part / (double)whole, 0.1); /* which is never printed as 0 */
}

static int most_samples_first(const void *a, const void *b)
{
	return COMPARE(((const struct unnamed_module *)b)->samples,
		       ((const struct unnamed_module *)a)->samples);
}

static void report_names(struct unnamed_stats *stats, struct report *report)
{
	static const char *const reasons[UNNAMED_KINDS] = {
		[UNNAMED_STRIPPED] = "stripped: install its debug symbols, or use --debug-dir",
		[UNNAMED_MISSING] = "missing: use --symfs, --debug-dir or DEBUGINFOD_URLS",
		[UNNAMED_OTHER_BUILD] =
			"a different build is at that path: use --debug-dir for the recorded one",
		[UNNAMED_UNVERIFIED] =
			"recorded on another host without a build id: use --symfs to vouch for a copy",
		[UNNAMED_KERNEL_MISSING] =
			"missing, as this is not the recorded kernel: use --kallsyms or --vmlinux",
		[UNNAMED_KERNEL_HIDDEN] =
			"/proc/kallsyms hides its addresses: run as root, or use --kallsyms",
		[UNNAMED_CUT_LINE] =
			"the last line of its list of names has no end, and is left out: add a newline if it is whole",
		[UNNAMED_JIT_MISSING] =
			"generated code, missing from any perf map or jitdump of this host",
		[UNNAMED_JIT_UNTRUSTED] =
			"not trusted: it belongs neither to the process's owner nor to root",
		[UNNAMED_JIT_AMBIGUOUS] =
			"addresses were reused at unknown times: record with pfx-record",
	};
	AUTO(buffer_release) struct buffer list = {};
	size_t count = 0;

	vec_sort(&stats->modules, most_samples_first);
	vec_each(module, &stats->modules) {
		if (!module->samples || ++count > MODULES_SHOWN)
			continue;
		buffer_printf(&list, "\n  %5.1f%%  ", percent(module->samples, stats->samples));
		text_add_escaped(&list, strings_bytes(&stats->names, module->name));
		buffer_printf(&list, ": %s", reasons[module->reason]);
	}
	if (count > MODULES_SHOWN)
		buffer_printf(&list, "\n          and %zu more", count - MODULES_SHOWN);
	if (count)
		report_notice(report, "samples have unnamed frames in these modules:%s",
			      buffer_string(&list));
}

static void report_cuts(const struct unnamed_stats *stats, struct report *report)
{
	AUTO_FREE char *full =
		stats->full_dump_size < DUMP_SIZE_MAX
			? xasprintf(
				  "the stack dump of %u bytes was full: record with --call-graph dwarf,%d",
				  stats->full_dump_size, DUMP_SIZE_MAX)
			: xstrdup("the stack dump was full, and can be no larger: use frame pointers and -g");
	const char *const reasons[TRUNCATION_KINDS] = {
		[TRUNCATED_DEPTH] =
			"too many frames: raise kernel.perf_event_max_stack, or any --max-stack",
		[TRUNCATED_DUMP_FULL] = full,
		[TRUNCATED_NO_TABLES] =
			"code without unwind tables or a frame pointer, or whose binary is missing",
		[TRUNCATED_BAD_FRAME] =
			"the dump ends at a page of the stack that was never used, or the tables are wrong",
	};
	AUTO(buffer_release) struct buffer list = {};
	uint64_t total = stats->chains - stats->cut[NOT_TRUNCATED];

	for (int cut = NOT_TRUNCATED + 1; cut < TRUNCATION_KINDS; cut++)
		if (stats->cut[cut])
			buffer_printf(&list, "\n  %5.1f%%  %s",
				      percent(stats->cut[cut], stats->chains), reasons[cut]);
	if (total)
		report_notice(report, "%lu of %lu stacks (%.1f%%) are cut short of their root:%s",
			      total, stats->chains, percent(total, stats->chains),
			      buffer_string(&list));
}

void unnamed_stats_report(struct unnamed_stats *stats, struct report *report)
{
	report_names(stats, report);
	report_cuts(stats, report);
	if (stats->callerless > stats->chains / 4)
		report_notice(
			report,
			"%.0f%% of the call chains have no caller, as happens without frame pointers: record with --call-graph dwarf",
			percent(stats->callerless, stats->chains));
}
