/* Counts what could not be named or unwound, for the closing notice. */
#pragma once

#include "base/report.h"
#include "machine/catalog.h"
#include "resolve/unnamed_reason.h"

struct unnamed_module {
	uint32_t name;
	enum unnamed_reason reason;
	uint64_t samples, last_sample;
};

struct unnamed_stats {
	uint64_t samples;
	struct strings names;
	struct map index; /* by name and reason: a place in `modules`, plus one */
	VEC(struct unnamed_module) modules;

	uint64_t chains, cut[TRUNCATION_KINDS];
	uint64_t callerless; /* chains by frame pointers that get nowhere */
	uint32_t full_dump_size;
};

void unnamed_stats_release(struct unnamed_stats *stats);

/* The counter for a module and a reason: a number from 1, for unnamed_stats_count_unnamed(). */
uint32_t unnamed_stats_counter(struct unnamed_stats *stats, const struct module *module,
			       enum unnamed_reason reason);

/* Counts the current sample, once however many of its frames are in the module. */
static inline void unnamed_stats_count_unnamed(struct unnamed_stats *stats, uint32_t counter)
{
	struct unnamed_module *module = &stats->modules.items[counter - 1];

	module->samples += module->last_sample != stats->samples;
	module->last_sample = stats->samples;
}

/* Counts some earlier sample. */
static inline void unnamed_stats_count_earlier(struct unnamed_stats *stats, uint32_t counter)
{
	struct unnamed_module *module = &stats->modules.items[counter - 1];

	module->samples += module->samples < stats->samples;
}

void unnamed_stats_count_chain(struct unnamed_stats *stats, const struct catalog *catalog,
			       const struct sample *sample);

void unnamed_stats_report(struct unnamed_stats *stats, struct report *report);
