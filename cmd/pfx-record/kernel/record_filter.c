#include "record_filter.h"

#include "bpf_output.h"
#include "duplicates.h"

struct record_filter {
	const struct recording *recording;
	struct duplicates *duplicates; /* or NULL */
	struct bpf_output *bpf_output; /* or NULL */
	u64_vec first_ids;	       /* by selector; empty unless ids are merged */
	bool has_adaptive_period;      /* in some event */
	struct map throttles;	       /* by the id of each task's own copy of an event: how many */
};

/* The software clocks turn a frequency into a fixed period. */
static bool adapts_period(const struct event *event)
{
	return event->attr.freq && !event_is_software(event, PERF_COUNT_SW_CPU_CLOCK) &&
	       !event_is_software(event, PERF_COUNT_SW_TASK_CLOCK);
}

struct record_filter *record_filter_create(const struct recording *recording)
{
	struct record_filter *filter = xcalloc(1, sizeof(*filter));

	*filter = (struct record_filter){
		.recording = recording,
		.duplicates = duplicates_create(recording),
		.bpf_output = bpf_output_create(recording),
	};
	vec_each(selector, &recording->selectors->list)
		filter->has_adaptive_period |= adapts_period(&selector->event);
	vec_each(instance, &recording->instances)
		if (recording_merges_ids(recording) &&
		    instance->selector == filter->first_ids.count)
			vec_push(&filter->first_ids, instance->id);
	return filter;
}

void record_filter_destroy(struct record_filter *filter)
{
	if (!filter)
		return;
	duplicates_destroy(filter->duplicates);
	bpf_output_destroy(filter->bpf_output);
	vec_release(&filter->first_ids);
	map_release(&filter->throttles);
	free(filter);
}

/*
 * An event with a frequency starts with a period of 1, and the kernel throttles it a few times
 * while the period grows. That happens at any rate. A rate that is really too high is throttled
 * on nearly every timer tick, and so is still reported.
 */
static bool is_ramp_up(struct record_filter *filter, const struct raw_record *record)
{
	enum { RAMP_UP_THROTTLES = 4, EVENTS_REMEMBERED = 1 << 16 };
	const struct recording *recording = filter->recording;
	struct cursor body = raw_record_body(record);

	if (!adapts_period(recording_event(recording, recording_writer_of(recording, record))))
		return false;
	if (filter->throttles.count >= EVENTS_REMEMBERED)
		map_release(&filter->throttles);
	cursor_skip(&body, 2 * sizeof(uint64_t)); /* the time, and the id of the original event */
	uint64_t id = cursor_u64(&body), count = map_get(&filter->throttles, id, 0);

	if (record->type == PERF_RECORD_THROTTLE)
		map_put(&filter->throttles, id, 0, ++count);
	return count <= RAMP_UP_THROTTLES;
}

static bool looks_at_authors(const struct record_filter *filter)
{
	return filter->duplicates || filter->bpf_output || filter->first_ids.count;
}

static bool keeps(struct record_filter *filter, const struct raw_record *record)
{
	if ((record->type == PERF_RECORD_THROTTLE || record->type == PERF_RECORD_UNTHROTTLE) &&
	    is_ramp_up(filter, record))
		return false;
	if (!looks_at_authors(filter))
		return true;
	struct author author = author_of(filter->recording, record);

	if (filter->duplicates && duplicates_include(filter->duplicates, record, &author))
		return false;
	if (filter->first_ids.count && !event_samples(author.event, PERF_SAMPLE_READ))
		memcpy(record_identifier(record),
		       &filter->first_ids.items[author.instance->selector], sizeof(uint64_t));
	return !filter->bpf_output || !bpf_output_holds_back(filter->bpf_output, record, &author);
}

void record_filter_apply(struct record_filter *filter, struct buffer *records)
{
	struct raw_record record;
	size_t kept = 0;

	if (!looks_at_authors(filter) && !filter->has_adaptive_period)
		return;
	if (filter->duplicates)
		duplicates_begin_batch(filter->duplicates, buffer_bytes(records));
	for (struct bytes left = buffer_bytes(records); raw_take_record(&left, &record);) {
		if (!keeps(filter, &record))
			continue;
		if ((const char *)record.whole.data != records->data + kept)
			memmove(records->data + kept, record.whole.data, record.whole.size);
		kept += record.whole.size;
	}
	records->size = kept;
	if (filter->bpf_output)
		bpf_output_end_batch(filter->bpf_output, records);
}
