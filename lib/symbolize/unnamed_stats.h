/* Counts the samples that have unnamed frames, by module and reason, for the closing notice. */
#pragma once

#include "base/report.h"
#include "machine/catalog.h"
#include "machine/runtime.h"
#include "resolve/unnamed_reason.h"

struct unnamed_module {
	uint32_t name;
	enum unnamed_reason reason;
	enum runtime runtime;
	uint64_t samples;
	uint64_t last_sample; /* the number of the last one that was counted */
};

struct unnamed_stats {
	uint64_t samples; /* so far, including the current one */
	struct strings names;
	struct map index; /* by name, and reason and runtime: a place in `modules`, plus one */
	VEC(struct unnamed_module) modules;
};

void unnamed_stats_release(struct unnamed_stats *stats);

/*
 * The counter for a module and a reason: a number from 1, for unnamed_stats_count_unnamed().
 * `runtime` is the one that generated the code and has named none of it, or RUNTIME_NONE.
 */
uint32_t unnamed_stats_counter(struct unnamed_stats *stats, const struct module *module,
			       enum unnamed_reason reason, enum runtime runtime);

/* Counts the current sample, once however many of its frames are in the module. */
static inline void unnamed_stats_count_unnamed(struct unnamed_stats *stats, uint32_t counter)
{
	struct unnamed_module *module = &stats->modules.items[counter - 1];

	module->samples += module->last_sample != stats->samples;
	module->last_sample = stats->samples;
}

void unnamed_stats_report(struct unnamed_stats *stats, struct report *report);
