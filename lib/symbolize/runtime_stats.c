#include "symbolize/runtime_stats.h"

#include "symbolize/percent.h"

/* A runtime with less than this share of the samples is unlikely to be what the user is after. */
enum { NOTABLE_PERCENT = 20 };

/* A program that merely links with Python does not count. */
static bool is_in_interpreter(struct runtime_stats *stats, const struct catalog *catalog,
			      const struct sample *sample, enum runtime runtime)
{
	const struct module *module =
		site_module(catalog, catalog_site_of(catalog, sample->location));

	if (!module)
		return false;
	if (module->id != stats->last.module || catalog->generation != stats->last.generation)
		stats->last = (struct module_runtime){ .module = module->id,
						       .generation = catalog->generation,
						       .runtime = runtime_of_file(module->path) };
	return stats->last.runtime == runtime;
}

void runtime_stats_count(struct runtime_stats *stats, struct machine *machine,
			 const struct sample *sample)
{
	const struct generated_names *code = &machine_process_of(machine, sample->thread)->code;

	/* The stubs that show Python's functions are generated code, and appear only as callers. */
	if (code->runtime == RUNTIME_PYTHON && code->has_memory &&
	    sample_ids(sample, PART_FRAMES).count > 1)
		stats->has_python_stubs = true;
	else if (code->runtime == RUNTIME_PYTHON || code->runtime == RUNTIME_OLD_PYTHON)
		stats->in_interpreter[code->runtime] +=
			is_in_interpreter(stats, &machine->catalog, sample, code->runtime);
}

static bool has_generated_frame(const struct catalog *catalog, struct ids frames)
{
	for (size_t i = 0; i < frames.count; i++) {
		const struct module *module =
			site_module(catalog, catalog_site_of(catalog, frames.items[i]));

		if (module && module->kind == MODULE_JIT)
			return true;
	}
	return false;
}

bool runtime_stats_count_broken(struct runtime_stats *stats, struct machine *machine,
				const struct sample *sample)
{
	/* Java's option does nothing for a chain that breaks in a native library. */
	bool is_java = machine_process_of(machine, sample->thread)->code.runtime == RUNTIME_JAVA &&
		       has_generated_frame(&machine->catalog, sample_ids(sample, PART_FRAMES));

	stats->broken_java_chains += is_java;
	return is_java;
}

static void tell(uint64_t count, uint64_t samples, const char *text, struct report *report)
{
	if (count * 100 > samples * NOTABLE_PERCENT)
		report_notice(report, "%.0f%% of the samples %s", notice_percent(count, samples),
			      text);
}

void runtime_stats_report(const struct runtime_stats *stats, uint64_t samples,
			  struct report *report)
{
	tell(stats->broken_java_chains, samples,
	     "are in Java and lack their callers: start it with pfx-record --jit -g, or with -XX:+PreserveFramePointer",
	     report);
	tell(stats->has_python_stubs ? 0 : stats->in_interpreter[RUNTIME_PYTHON], samples,
	     "are in Python's interpreter: to see Python's own functions, start it with pfx-record --jit -g, and add -X perf if it has -E or -I",
	     report);
	tell(stats->in_interpreter[RUNTIME_OLD_PYTHON], samples,
	     "are in a Python before 3.12, whose own functions cannot be shown: use a later one, with pfx-record --jit -g",
	     report);
}
