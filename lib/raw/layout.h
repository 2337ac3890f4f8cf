/* Where the fields of a kernel record lie, which depends on the attributes of its event. */
#pragma once

#include "base/buffer.h"
#include "event/event.h"
#include "event/sample.h"
#include "raw/format.h"

/* The thread, CPU, time and event of a record. A field that was not recorded is all ones. */
struct raw_origin {
	int32_t pid, tid, cpu;
	uint64_t time, id;
};

struct raw_sample {
	int32_t pid, tid;
	uint64_t ip;
	struct bytes chain; /* little-endian addresses and context markers */
	size_t stack_at;    /* the offset in the record of the stack dump's size, or 0 */
	/* Everything else, except for the ids and the parts that need a catalog. */
	struct sample sample;
};

/*
 * False if the record is too short for its event. The result points into the record or, where the
 * byte order had to change, into `scratch`, which is needed only then.
 */
bool raw_parse_sample(const struct event *event, const struct raw_record *record,
		      struct buffer *scratch, struct raw_sample *out);

/*
 * Most profiles and traces have only a few fields, at these offsets in a sample record, and then
 * perhaps a call chain and a payload. An offset is 0 for a field that the event lacks.
 */
struct usual_layout {
	uint8_t size; /* of the record up to the call chain; 0 if the event's layout is not usual */
	uint8_t ip_at; /* the task and the time follow it */
	uint8_t id_at, cpu_at, period_at;
};

struct usual_layout raw_usual_layout(const struct event *event);

/*
 * A quicker raw_parse_sample() for a record in this machine's byte order. It is false too if the
 * layout is not usual. It leaves `stack_at` as it is, and also `chain` if the event has none.
 */
bool raw_parse_usual_sample(const struct event *event, const struct usual_layout *layout,
			    struct bytes record, struct raw_sample *out);

/*
 * For a parsed sample of an event_is_off_cpu(): replaces its payload by the fields that it holds.
 * False if the payload is too short. `scratch` is the one that the sample was parsed with.
 */
bool raw_unpack_off_cpu(const struct raw_record *record, struct buffer *scratch,
			struct raw_sample *sample);

/* The offset in a sample record of the length of its call chain, which the addresses follow. */
size_t raw_sample_chain_at(const struct event *event, const struct raw_record *record);

/* The fields that end every record but a sample. */
struct raw_origin raw_parse_trailer(const struct event *event, const struct raw_record *record);
void raw_add_trailer(const struct event *event, const struct raw_origin *origin,
		     struct buffer *out);

/* The id of the event that wrote a record, given any event of the recording. 0 if it has none. */
uint64_t raw_record_id(const struct event *any, const struct raw_record *record);

/*
 * The offset in a sample record of the time by which it is sorted. It is 0 unless the other records
 * have times too: without those, the records must stay in the order of the input.
 */
static inline size_t raw_sample_time_at(const struct event *event)
{
	size_t words = event_samples(event, PERF_SAMPLE_IDENTIFIER) +
		       event_samples(event, PERF_SAMPLE_IP) + event_samples(event, PERF_SAMPLE_TID);

	return event->attr.sample_id_all && event_samples(event, PERF_SAMPLE_TIME)
		       ? RAW_RECORD_HEADER_SIZE + words * sizeof(uint64_t)
		       : 0;
}

/* One counter of PART_READ. */
struct counter_value {
	uint64_t value, id;
};

size_t raw_counter_count(const struct event *event, struct bytes read);
/* The offset in PART_READ of a counter's value. */
size_t raw_counter_at(const struct event *event, size_t index);
struct counter_value raw_counter(const struct event *event, struct bytes read, size_t index);
