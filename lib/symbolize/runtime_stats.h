/* Counts the samples whose stacks a runtime has spoiled, for notices with that runtime's remedy. */
#pragma once

#include "base/report.h"
#include "machine/machine.h"

/* A zeroed one is empty. */
struct runtime_stats {
	uint64_t broken_java_chains;
	bool has_python_stubs; /* some Python has shown its functions, once it had started */
	uint64_t in_interpreter[RUNTIMES]; /* of a Python that does not show its functions */

	/* Of the last sample's module, which the next often shares. */
	struct module_runtime {
		uint32_t module;
		uint64_t generation; /* of the catalog */
		enum runtime runtime;
	} last;
};

/* Is shown every sample. */
void runtime_stats_count(struct runtime_stats *stats, struct machine *machine,
			 const struct sample *sample);
/* Is shown those whose call chains end too early. Returns whether Java is the reason. */
bool runtime_stats_count_broken(struct runtime_stats *stats, struct machine *machine,
				const struct sample *sample);

/* `samples` is how many there were in all. */
void runtime_stats_report(const struct runtime_stats *stats, uint64_t samples,
			  struct report *report);
