/* Counts what could not be named or unwound, for the closing notice. */
#pragma once

#include "base/report.h"
#include "machine/catalog.h"
#include "resolve/gap.h"

struct unnamed_module {
	uint32_t name;
	enum gap gap;
	uint64_t samples, last_sample;
};

struct shortfall {
	uint64_t samples;
	struct strings names;
	struct map index; /* by name and gap: a place in `modules`, plus one */
	VEC(struct unnamed_module) modules;

	uint64_t chains, cut[CUT_KINDS];
	uint64_t callerless; /* chains by frame pointers that get nowhere */
	uint32_t full_dump_size;
};

void shortfall_release(struct shortfall *shortfall);

/* The counter for a module and a reason: a number from 1, for shortfall_count_unnamed(). */
uint32_t shortfall_counter(struct shortfall *shortfall, const struct module *module, enum gap gap);

/* Counts the current sample, once however many of its frames are in the module. */
static inline void shortfall_count_unnamed(struct shortfall *shortfall, uint32_t counter)
{
	struct unnamed_module *module = &shortfall->modules.items[counter - 1];

	module->samples += module->last_sample != shortfall->samples;
	module->last_sample = shortfall->samples;
}

/* Counts some earlier sample. */
static inline void shortfall_count_earlier(struct shortfall *shortfall, uint32_t counter)
{
	struct unnamed_module *module = &shortfall->modules.items[counter - 1];

	module->samples += module->samples < shortfall->samples;
}

void shortfall_count_chain(struct shortfall *shortfall, const struct catalog *catalog,
			   const struct sample *sample);

void shortfall_report(struct shortfall *shortfall, struct report *report);
