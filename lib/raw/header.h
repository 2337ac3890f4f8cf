/*
 * What a recording says about itself: its events, features and build ids. A file has them in
 * tables, a pipe in records of their own; both end up here.
 */
#pragma once

#include "base/build_id.h"
#include "base/error.h"
#include "base/intern.h"
#include "raw/layout.h"

/* A row of perf's table of build ids. */
struct listed_build_id {
	char *path;
	struct build_id id;
	bool is_kernel; /* or one of its modules */
};

/* Plain data, which each sample's path reads. Only the functions below change it. */
struct raw_header {
	bool swap; /* the recording is in the other byte order */
	VEC(struct event) events;
	struct map event_by_id;	     /* from the kernel's id to the event's index plus one */
	struct map ids_without_task; /* the ids that count a whole CPU, if the recording says so */
	/* raw_sample_time_at(), if all events agree on it and `swap` is false; otherwise 0. */
	size_t shared_time_at;
	struct buffer features[FEATURE_COUNT]; /* their payloads, as recorded */
	uint64_t feature_bits;		       /* a bit for each feature that is present */
	VEC(struct listed_build_id) build_ids;
	struct strings build_id_paths; /* the id of a path is its index in build_ids plus one */

	uint64_t data_offset, data_size; /* where a file has its records; both 0 for a pipe */
	uint64_t records_offset; /* the first one to read, which is earlier in pfx-record's files */

	unsigned revision; /* counts the changes to the events and features */
};

void raw_header_release(struct raw_header *header);

/* Reads the tables of perf's file format. Sets `is_truncated` if those at the end are missing. */
MUST_CHECK struct error *raw_header_read_file(struct raw_header *header, struct bytes file,
					      bool *is_truncated);
/* Applies one of the perf tool's own records, if it describes the recording. */
MUST_CHECK struct error *raw_header_take(struct raw_header *header,
					 const struct raw_record *record);

/* Gives the events their names, groups and formats, from the features read so far. */
void raw_header_describe_events(struct raw_header *header);

static inline bool raw_header_has(const struct raw_header *header, enum raw_feature feature)
{
	return header->feature_bits >> feature & 1;
}

/* Empty for a feature that is absent. */
static inline struct cursor raw_header_feature(const struct raw_header *header,
					       enum raw_feature feature)
{
	return cursor_of(buffer_bytes(&header->features[feature]), header->swap);
}

/* The text of a feature that is one string, for the caller to free. NULL if absent or empty. */
char *raw_header_string(const struct raw_header *header, enum raw_feature feature);

/* The same moment on the recording's clock and on the wall clock. */
struct clock_reference {
	uint32_t clockid;
	uint64_t wall, time;
};

bool raw_header_clock(const struct raw_header *header, struct clock_reference *reference);

const struct listed_build_id *raw_header_build_id(const struct raw_header *header,
						  const char *path);

/* One entry of FEATURE_EVENT_DESC, after its count and the size of the attributes. */
struct event_description {
	struct bytes attr, name, ids;
};

struct event_description raw_next_description(struct cursor *feature, uint32_t attr_size);

/* The index of the event that wrote a record, or -1 if its id was never declared. */
static inline int raw_header_event_of(const struct raw_header *header,
				      const struct raw_record *record)
{
	if (header->events.count <= 1)
		return (int)header->events.count - 1;
	uint64_t id = raw_record_id(&header->events.items[0], record);

	return id ? (int)map_get(&header->event_by_id, id, 0) - 1 : 0;
}
