#include "task_filter.h"

#include "preamble.h"

void task_filter_init(struct task_filter *filter, const struct recording *recording)
{
	const struct settings *settings = recording->settings;

	*filter = (struct task_filter){ recording, recording->may_count_twice,
					.merges_ids = preamble_merges_ids(recording) };
	vec_each(instance, &recording->instances) {
		uint64_t *first = vec_slot(&filter->first_ids, instance->selector);

		*first = *first ?: instance->id;
		filter->drops_strangers |= !instance->is_of_task && !settings_target_cpus(settings);
	}
	/* The command is followed from its exec on. */
	for (size_t i = 0; settings_attach(settings) && i < recording->tids.count; i++)
		map_put(&filter->followed, recording->tids.items[i], 0, 1);
}

void task_filter_release(struct task_filter *filter)
{
	vec_release(&filter->first_ids);
	map_release(&filter->sources);
	map_release(&filter->births);
	map_release(&filter->followed);
	buffer_release(&filter->undecided);
	buffer_release(&filter->waiting);
}

/* Who wrote a record, and through which instance. */
struct author {
	const struct instance *instance;
	const struct event *event;
	uint32_t tid;
	uint64_t time;
};

static struct author author_of(struct task_filter *filter, const struct raw_record *record)
{
	const struct instance *instance = recording_writer_of(filter->recording, record);
	struct author author = { instance, recording_event(filter->recording, instance) };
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

/* The thread that a record of a fork or of a name is about. */
static uint32_t subject_of(const struct raw_record *record)
{
	struct cursor body = raw_record_body(record);

	cursor_skip(&body, record->type == PERF_RECORD_FORK ? 8 : 4);
	return cursor_u32(&body);
}

static uint64_t source_key(uint64_t selector, uint32_t cpu, bool is_before_birth)
{
	return selector << 33 | (uint64_t)is_before_birth << 32 | cpu;
}

/*
 * An earlier thread with the same id had other counters; so did a leader whose id a thread takes by
 * its exec. The records of both may be in this batch, in any order.
 */
static void note_births(struct task_filter *filter, struct bytes records)
{
	const struct recording *recording = filter->recording;

	for (struct raw_record record; raw_take_record(&records, &record);) {
		if (record.type != PERF_RECORD_FORK &&
		    !(record.type == PERF_RECORD_COMM &&
		      (record.misc & PERF_RECORD_MISC_COMM_EXEC)))
			continue;
		uint32_t tid = subject_of(&record);
		uint64_t time = author_of(filter, &record).time;

		map_put(&filter->births, tid, 0, MAX(time, map_get(&filter->births, tid, 0)));
		for (size_t i = 0; i < 2 * recording->selectors->list.count; i++)
			vec_each(cpu, &recording->cpus)
				map_remove(&filter->sources, tid, source_key(i / 2, *cpu, i % 2));
	}
}

static bool is_double(struct task_filter *filter, const struct raw_record *record,
		      const struct author *author)
{
	/* These are no thread's own. */
	if (!author->instance->is_of_task || record->type == PERF_RECORD_LOST ||
	    record->type == PERF_RECORD_LOST_SAMPLES || record->type == PERF_RECORD_KSYMBOL)
		return false;
	uint64_t key = source_key(author->instance->selector, author->instance->cpu,
				  author->time < map_get(&filter->births, author->tid, 0));
	uint64_t source = map_get(&filter->sources, author->tid, key);

	if (!source)
		map_put(&filter->sources, author->tid, key, author->instance->id);
	return source && source != author->instance->id;
}

static void follow(struct task_filter *filter, const struct raw_record *record,
		   const struct author *author)
{
	if ((record->type == PERF_RECORD_COMM ||
	     (record->type == PERF_RECORD_FORK && author->event->attr.inherit)) &&
	    !map_get(&filter->followed, subject_of(record), 0))
		map_put(&filter->followed, subject_of(record), 0, author->time);
}

static void merge_id(const struct task_filter *filter, const struct raw_record *record,
		     const struct author *author)
{
	size_t at = record->type == PERF_RECORD_SAMPLE ? RAW_RECORD_HEADER_SIZE
						       : record->whole.size - sizeof(uint64_t);

	if (!event_samples(author->event, PERF_SAMPLE_READ))
		memcpy((uint8_t *)record->whole.data + at,
		       &filter->first_ids.items[author->instance->selector], sizeof(uint64_t));
}

static bool is_followed(const struct task_filter *filter, const struct author *author)
{
	uint64_t since = map_get(&filter->followed, author->tid, 0);

	return since && since <= author->time;
}

static bool keeps(struct task_filter *filter, const struct raw_record *record)
{
	struct author author = author_of(filter, record);

	if (filter->drops_doubles && is_double(filter, record, &author))
		return false;
	if (filter->merges_ids)
		merge_id(filter, record, &author);
	if (filter->drops_strangers)
		follow(filter, record, &author);
	/* The record of its fork may be in a ring that was drained just too early. */
	if (filter->drops_strangers && record->type == PERF_RECORD_SAMPLE &&
	    event_is_software(author.event, PERF_COUNT_SW_BPF_OUTPUT) &&
	    !is_followed(filter, &author)) {
		buffer_add_bytes(&filter->undecided, record->whole);
		return false;
	}
	return true;
}

/* Adds those of `held` whose tasks have become known. The others go to `rest`, if it is given. */
static void reconsider(struct task_filter *filter, struct buffer *held, struct buffer *rest,
		       struct buffer *records)
{
	struct raw_record record;

	for (struct bytes left = buffer_bytes(held); raw_take_record(&left, &record);) {
		struct author author = author_of(filter, &record);
		struct buffer *out = is_followed(filter, &author) ? records : rest;

		if (out)
			buffer_add_bytes(out, record.whole);
	}
	held->size = 0;
}

void task_filter_apply(struct task_filter *filter, struct buffer *records)
{
	struct raw_record record;
	size_t kept = 0;

	if (!filter->drops_doubles && !filter->drops_strangers && !filter->merges_ids)
		return;
	if (filter->drops_doubles)
		note_births(filter, buffer_bytes(records));
	for (struct bytes left = buffer_bytes(records); raw_take_record(&left, &record);) {
		if (keeps(filter, &record)) {
			memmove(records->data + kept, record.whole.data, record.whole.size);
			kept += record.whole.size;
		}
	}
	records->size = kept;
	reconsider(filter, &filter->waiting, NULL, records);
	reconsider(filter, &filter->undecided, &filter->waiting, records);
}
