/*
 * An event as a recording describes it: the kernel's attributes, and the names that go with them.
 */
#pragma once

#include "base/buffer.h"
#include "event/perf_abi.h"

enum {
	ATTR_WORDS = 32,       /* room for the fields of kernels newer than our headers */
	EVENTS_MAX = 65535,    /* in one stream */
	DUMP_SIZE_MAX = 65528, /* the kernel's limit on sample_stack_user */
};

/* The strings are owned, and NULL where nothing is known. */
struct event {
	union {
		struct perf_event_attr attr;
		uint64_t attr_words[ATTR_WORDS];
	};
	char *name;
	char *pmu;	     /* the name of attr.type on the recording host */
	char *group;	     /* the name of the group that this event leads */
	uint32_t group_size; /* of that group, whose members follow it; 0 unless it leads one */
	char *trace_system;  /* of a tracepoint: "sched" */
	char *trace_format;  /* and the text of its format file */
	uint32_t host;	     /* the id of the recording host, for an event in a catalog */
};

void event_release(struct event *event);
/* The copy has its own strings. */
struct event event_copy(const struct event *event);

/* Takes attributes of any size and either byte order. Fields past ATTR_WORDS are left out. */
void event_set_attr(struct event *event, struct bytes attr, bool swap);

/* config, config1, config2 or config3, by its number. NULL for any other. */
static inline uint64_t *event_config(struct event *event, unsigned number)
{
	static const uint8_t words[] = { 1, 7, 8, ATTR_CONFIG3 };

	return number < COUNT_OF(words) ? &event->attr_words[words[number]] : NULL;
}

/* Whether the event's samples include any of these PERF_SAMPLE_ fields. */
static inline bool event_samples(const struct event *event, uint64_t sample_type)
{
	return event->attr.sample_type & sample_type;
}

static inline bool event_is_software(const struct event *event, enum perf_sw_ids config)
{
	return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == config;
}

/*
 * Whether this is the event of `perf record --off-cpu`, in its newer form: its samples have their
 * thread, period and call chain in their raw payload.
 */
static inline bool event_is_off_cpu(const struct event *event)
{
	return event_samples(event, PERF_SAMPLE_RAW) &&
	       event_is_software(event, PERF_COUNT_SW_BPF_OUTPUT) && event->name &&
	       !strcmp(event->name, "offcpu-time");
}

/* Whether the event's samples have call chains, once they are decoded. */
static inline bool event_has_chains(const struct event *event)
{
	return event_samples(event, PERF_SAMPLE_CALLCHAIN) || event_is_off_cpu(event);
}

/* The number of frames at which the kernel stops a call chain. */
static inline size_t event_chain_limit(const struct event *event)
{
	return event->attr.sample_max_stack ?: PERF_MAX_STACK_DEPTH;
}

/* Whether a sample's `addr` can be given a symbol, as that of a page fault can. */
bool event_address_is_location(const struct event *event);
