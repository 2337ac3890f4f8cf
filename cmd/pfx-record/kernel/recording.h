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
	pid_t command;	      /* if it is the target; otherwise 0 */
	u32_vec cpus;	      /* sorted; includes those that are offline, and may come online */
	u32_vec tids;	      /* the threads whose events were opened directly, and not inherited */
	size_t bystanders;    /* how many other threads of -t's processes have only the tracker */
	bool may_count_twice; /* Some of `tids` may have inherited the events as well. */
	VEC(struct instance) instances; /* sorted by selector; each selector has at least one */
	struct map by_id;		/* an index in `instances`, plus one */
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

/* If the record is a sample whose call chain the recorder completes, its selector. Else NULL. */
static inline const struct selector *recording_unwound_selector(const struct recording *recording,
								const struct raw_record *record)
{
	if (record->type != PERF_RECORD_SAMPLE)
		return NULL;
	const struct selector *selector =
		&recording->selectors->list.items[recording_writer_of(recording, record)->selector];

	return selector->unwinding ? selector : NULL;
}

/* The most ids that fit in the record of an event's attributes. */
enum { IDS_MAX = 8000 };

/*
 * With too many instances, the stream declares only the first id of each selector, and the records
 * are rewritten to carry that id.
 */
static inline bool recording_merges_ids(const struct recording *recording)
{
	return (recording->tids.count + recording->bystanders) * recording->cpus.count >
	       IDS_MAX / 2;
}

/* Where a record that carries PERF_SAMPLE_IDENTIFIER has it. */
static inline uint8_t *record_identifier(const struct raw_record *record)
{
	return (uint8_t *)record->whole.data + (record->type == PERF_RECORD_SAMPLE
							? RAW_RECORD_HEADER_SIZE
							: record->whole.size - sizeof(uint64_t));
}
