/* The kernel's PMUs, as sysfs describes them. SYSFS_PATH stands in for /sys, as it does in perf. */
#pragma once

#include <glob.h>

#include "generic.h"
#include "syntax.h"

/* The directories of the PMUs whose names match a glob, with or without "uncore_" and a number. */
void pmu_find(const char *glob, string_vec *directories);

/* Its attr.type. */
uint32_t pmu_type(const char *directory);

/* Whether a file of events/ is an event, and not its unit or scale. */
bool pmu_is_alias_file(const char *name);
bool pmu_has_alias(const char *directory, const char *name);

/* Adds the event that these terms make on a PMU. */
MUST_CHECK struct error *pmu_add_event(struct event_text *in, const char *directory,
				       const term_list *terms);

/* Adds an event of the PMU that has this type, for the CPUs that it is on. */
struct selector *pmu_add_numbered_event(struct selectors *selectors, uint32_t type,
					uint64_t config);

/* Adds a generic event: on a hybrid CPU, once for each kind of core. */
void pmu_add_generic_event(struct selectors *selectors, struct generic_event event);
