/*
 * A plain description of what is being recorded: the events, and the ids that their records carry.
 *
 * counters.c fills it in while it opens the events. It never changes afterwards, so any thread may
 * read it. It is all that host/ and output/ need to know about the kernel's side.
 */
#pragma once

#include "../events/selector.h"
#include "base/map.h"
#include "raw/layout.h"

/* One selector, as it was opened on one CPU for one task or for all tasks. */
struct instance {
	uint64_t id;
	uint32_t selector, cpu;
	bool is_of_task;
};

struct recording {
	const struct settings *settings;
	const struct selectors *selectors;
	u32_vec cpus;	      /* sorted */
	u32_vec tids;	      /* the threads whose events were opened directly, and not inherited */
	bool may_count_twice; /* Some of those threads may have inherited the events as well. */
	VEC(struct instance) instances;
	struct map by_id; /* an index in `instances`, plus one */
};

/*
 * The instance that wrote a record. Records carry ids only if there are several selectors or
 * attached threads; without one, this is the first instance.
 */
static inline const struct instance *recording_writer_of(const struct recording *recording,
							 const struct raw_record *record)
{
	uint64_t id = raw_record_id(&recording->selectors->list.items[0].event, record);
	uint64_t number = id ? map_get(&recording->by_id, id, 0) : 0;

	return &recording->instances.items[number ? number - 1 : 0];
}

static inline const struct event *recording_event(const struct recording *recording,
						  const struct instance *instance)
{
	return &recording->selectors->list.items[instance->selector].event;
}
