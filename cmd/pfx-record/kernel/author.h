/* Who wrote a record of the kernel's, when, and through which event. */
#pragma once

#include "recording.h"

struct author {
	const struct instance *instance;
	const struct event *event;
	uint32_t tid;
	uint64_t time;
};

static inline struct author author_of(const struct recording *recording,
				      const struct raw_record *record)
{
	const struct instance *instance = recording_writer_of(recording, record);
	struct author author = { .instance = instance,
				 .event = recording_event(recording, instance) };
	struct raw_sample sample;

	if (record->type != PERF_RECORD_SAMPLE) {
		struct raw_origin origin = raw_parse_trailer(author.event, record);

		author.tid = origin.tid;
		author.time = origin.time;
	} else if (raw_parse_sample(author.event, record, NULL, &sample)) {
		author.tid = sample.tid;
		author.time = sample.sample.time;
	}
	return author;
}

/* Whether the record gives a tid to a thread. An exec does, if the thread is not the leader. */
static inline bool is_birth(const struct raw_record *record)
{
	return record->type == PERF_RECORD_FORK ||
	       (record->type == PERF_RECORD_COMM && (record->misc & PERF_RECORD_MISC_COMM_EXEC));
}

/* The thread that a FORK, EXIT or COMM record is about. */
static inline uint32_t subject_of(const struct raw_record *record)
{
	struct cursor body = raw_record_body(record);

	cursor_skip(&body, record->type == PERF_RECORD_COMM ? 4 : 8);
	return cursor_u32(&body);
}
