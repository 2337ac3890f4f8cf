/* The names of the kernel's generic events, for parsing them and for printing them. */
#pragma once

#include "event/event.h"

struct named_event {
	uint32_t type, config;
	const char *constant; /* in <linux/perf_event.h> */
	const char *name;
	const char *alias; /* or NULL */
};

/* Ends with a row that has no name. */
extern const struct named_event named_events[];

/* NULL if no generic event has this type and config. */
const struct named_event *named_event_by_config(uint32_t type, uint64_t config);

/* A cache event's config is a cache, an operation and a result, one byte each. */
enum cache_part { CACHE_UNIT, CACHE_OPERATION, CACHE_RESULT, CACHE_PARTS };

struct cache_word {
	const char *constant;	  /* in <linux/perf_event.h> */
	const char *spellings[5]; /* the usual one first; NULL after the last */
};

/* The word for one byte of the config, or NULL if that value has none. */
const struct cache_word *cache_word(enum cache_part part, unsigned value);

/* Adds the usual name, such as "LLC-load-misses". False if there is no such event. */
bool cache_event_name(uint64_t config, struct buffer *out);

/* The name that perf gives to attributes that come without one. The caller frees it. */
char *event_name_from_attr(const struct perf_event_attr *attr);

enum { CLOCK_IDS = 12 };

/* The name of a clock, as -k takes it. NULL for one that perf does not know. */
const char *clock_name(uint32_t clockid);

/* As in /proc/PID/ns, and in the order of PERF_RECORD_NAMESPACES. */
extern const char *const namespace_names[NR_NAMESPACES];
