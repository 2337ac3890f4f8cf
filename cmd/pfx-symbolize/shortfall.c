#include "shortfall.h"

#include "base/text.h"

enum {
	MODULES_SHOWN = 5,
	MODULES_COUNTED = 10000, /* every process with generated code is one */
};

void shortfall_release(struct shortfall *shortfall)
{
	strings_release(&shortfall->names);
	map_release(&shortfall->index);
	vec_release(&shortfall->modules);
}

uint32_t shortfall_counter(struct shortfall *shortfall, const struct module *module, enum gap gap)
{
	struct bytes text = bytes_of_string(module->name);

	if (shortfall->modules.count >= MODULES_COUNTED && !strings_find(&shortfall->names, text))
		text = bytes_of_string("(further modules)");
	uint32_t name = strings_add(&shortfall->names, text);

	if (!map_get(&shortfall->index, name, gap)) {
		vec_push(&shortfall->modules, (struct unnamed_module){ name, gap });
		map_put(&shortfall->index, name, gap, shortfall->modules.count);
	}
	return map_get(&shortfall->index, name, gap);
}

/* Without frame pointers, the sampled function is followed by nothing, or by rubbish. */
static bool lacks_callers(const struct catalog *catalog, struct ids frames)
{
	size_t mapped = 0;

	while (frames.count-- && mapped < 2 &&
	       catalog->locations.items[frames.items[frames.count]].mode == PERF_RECORD_MISC_USER)
		mapped += catalog_site_of(catalog, frames.items[frames.count])->module != 0;
	return mapped == 1;
}

void shortfall_count_chain(struct shortfall *shortfall, const struct catalog *catalog,
			   const struct sample *sample)
{
	const struct event *event = sample_event(catalog, sample);
	struct ids frames = sample_ids(sample, PART_FRAMES);
	uint64_t cut = sample_number(sample, PART_CUT);

	shortfall->chains++;
	if (!event_samples(event, PERF_SAMPLE_STACK_USER) && (!cut || frames.count > 2) &&
	    lacks_callers(catalog, frames)) {
		shortfall->callerless++;
		cut = CUT_NONE;
	}
	shortfall->cut[cut < CUT_KINDS ? cut : CUT_BAD_FRAME]++;
	if (cut == CUT_DUMP_FULL)
		shortfall->full_dump_size = event->attr.sample_stack_user;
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

static void report_names(struct shortfall *shortfall, struct report *report)
{
	static const char *const reasons[GAP_KINDS] = {
		[GAP_STRIPPED] = "stripped: install its debug symbols, or use --debug-dir",
		[GAP_MISSING] = "missing: use --symfs, --debug-dir or DEBUGINFOD_URLS",
		[GAP_OTHER_BUILD] =
			"a different build is at that path: use --debug-dir for the recorded one",
		[GAP_UNVERIFIED] =
			"recorded on another host without a build id: use --symfs to vouch for a copy",
		[GAP_KERNEL_MISSING] =
			"missing, as this is not the recorded kernel: use --kallsyms or --vmlinux",
		[GAP_KERNEL_HIDDEN] =
			"/proc/kallsyms hides its addresses: run as root, or use --kallsyms",
		[GAP_CUT_LINE] =
			"the last line of its list of names has no end, and is left out: add a newline if it is whole",
		[GAP_JIT_MISSING] =
			"generated code, missing from any perf map or jitdump of this host",
		[GAP_JIT_UNTRUSTED] =
			"not trusted: it belongs neither to the process's owner nor to root",
		[GAP_JIT_AMBIGUOUS] =
			"addresses were reused at unknown times: record with pfx-record",
	};
	AUTO(buffer_release) struct buffer list = {};
	size_t count = 0;

	vec_sort(&shortfall->modules, most_samples_first);
	vec_each(module, &shortfall->modules) {
		if (!module->samples || ++count > MODULES_SHOWN)
			continue;
		buffer_printf(&list, "\n  %5.1f%%  ", percent(module->samples, shortfall->samples));
		text_add_escaped(&list, strings_bytes(&shortfall->names, module->name));
		buffer_printf(&list, ": %s", reasons[module->gap]);
	}
	if (count > MODULES_SHOWN)
		buffer_printf(&list, "\n          and %zu more", count - MODULES_SHOWN);
	if (count)
		report_notice(report, "samples have unnamed frames in these modules:%s",
			      buffer_string(&list));
}

static void report_cuts(const struct shortfall *shortfall, struct report *report)
{
	AUTO_FREE char *full =
		shortfall->full_dump_size < DUMP_SIZE_MAX
			? xasprintf(
				  "the stack dump of %u bytes was full: record with --call-graph dwarf,%d",
				  shortfall->full_dump_size, DUMP_SIZE_MAX)
			: xstrdup("the stack dump was full, and can be no larger: use frame pointers and -g");
	const char *const reasons[CUT_KINDS] = {
		[CUT_DEPTH] =
			"too many frames: raise kernel.perf_event_max_stack, or any --max-stack",
		[CUT_DUMP_FULL] = full,
		[CUT_NO_TABLES] =
			"code without unwind tables or a frame pointer, or whose binary is missing",
		[CUT_BAD_FRAME] =
			"the dump ends at a page of the stack that was never used, or the tables are wrong",
	};
	AUTO(buffer_release) struct buffer list = {};
	uint64_t total = shortfall->chains - shortfall->cut[CUT_NONE];

	for (int cut = CUT_NONE + 1; cut < CUT_KINDS; cut++)
		if (shortfall->cut[cut])
			buffer_printf(&list, "\n  %5.1f%%  %s",
				      percent(shortfall->cut[cut], shortfall->chains),
				      reasons[cut]);
	if (total)
		report_notice(report, "%lu of %lu stacks (%.1f%%) are cut short of their root:%s",
			      total, shortfall->chains, percent(total, shortfall->chains),
			      buffer_string(&list));
}

void shortfall_report(struct shortfall *shortfall, struct report *report)
{
	report_names(shortfall, report);
	report_cuts(shortfall, report);
	if (shortfall->callerless > shortfall->chains / 4)
		report_notice(
			report,
			"%.0f%% of the call chains have no caller, as happens without frame pointers: record with --call-graph dwarf",
			percent(shortfall->callerless, shortfall->chains));
}
