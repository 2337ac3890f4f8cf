#include "screen.h"

#include "preamble.h"

void screen_init(struct screen *screen, const struct counters *counters)
{
	const struct settings *settings = counters->settings;

	*screen = (struct screen){ counters, counters->may_count_twice,
				   .merges_ids = preamble_merges_ids(counters) };
	vec_each(counter, &counters->list) {
		uint64_t *first = vec_slot(&screen->first_ids, counter->selector);

		*first = *first ?: counter->id;
		screen->drops_strangers |= !counter->is_of_task && !settings_target_cpus(settings);
	}
	/* The command is followed from its exec on. */
	for (size_t i = 0; settings_attach(settings) && i < counters->tids.count; i++)
		map_put(&screen->followed, counters->tids.items[i], 0, 1);
}

void screen_release(struct screen *screen)
{
	vec_release(&screen->first_ids);
	map_release(&screen->sources);
	map_release(&screen->births);
	map_release(&screen->followed);
	buffer_release(&screen->undecided);
	buffer_release(&screen->waiting);
}

/* Who wrote a record, and through which counter. */
struct author {
	const struct counter *counter;
	const struct event *event;
	uint32_t tid;
	uint64_t time;
};

static struct author author_of(struct screen *screen, const struct raw_record *record)
{
	const struct counter *counter = counters_writer_of(screen->counters, record);
	struct author author = { counter, counters_event(screen->counters, counter) };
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
static void note_births(struct screen *screen, struct bytes records)
{
	const struct counters *counters = screen->counters;

	for (struct raw_record record; raw_take_record(&records, &record);) {
		if (record.type != PERF_RECORD_FORK &&
		    !(record.type == PERF_RECORD_COMM &&
		      (record.misc & PERF_RECORD_MISC_COMM_EXEC)))
			continue;
		uint32_t tid = subject_of(&record);
		uint64_t time = author_of(screen, &record).time;

		map_put(&screen->births, tid, 0, MAX(time, map_get(&screen->births, tid, 0)));
		for (size_t i = 0; i < 2 * counters->selectors->list.count; i++)
			vec_each(cpu, &counters->cpus)
				map_remove(&screen->sources, tid, source_key(i / 2, *cpu, i % 2));
	}
}

static bool is_double(struct screen *screen, const struct raw_record *record,
		      const struct author *author)
{
	/* These are no thread's own. */
	if (!author->counter->is_of_task || record->type == PERF_RECORD_LOST ||
	    record->type == PERF_RECORD_LOST_SAMPLES || record->type == PERF_RECORD_KSYMBOL)
		return false;
	uint64_t key = source_key(author->counter->selector, author->counter->cpu,
				  author->time < map_get(&screen->births, author->tid, 0));
	uint64_t source = map_get(&screen->sources, author->tid, key);

	if (!source)
		map_put(&screen->sources, author->tid, key, author->counter->id);
	return source && source != author->counter->id;
}

static void follow(struct screen *screen, const struct raw_record *record,
		   const struct author *author)
{
	if ((record->type == PERF_RECORD_COMM ||
	     (record->type == PERF_RECORD_FORK && author->event->attr.inherit)) &&
	    !map_get(&screen->followed, subject_of(record), 0))
		map_put(&screen->followed, subject_of(record), 0, author->time);
}

static void merge_id(const struct screen *screen, const struct raw_record *record,
		     const struct author *author)
{
	size_t at = record->type == PERF_RECORD_SAMPLE ? RAW_RECORD_HEADER_SIZE
						       : record->whole.size - sizeof(uint64_t);

	if (!event_samples(author->event, PERF_SAMPLE_READ))
		memcpy((uint8_t *)record->whole.data + at,
		       &screen->first_ids.items[author->counter->selector], sizeof(uint64_t));
}

static bool is_followed(const struct screen *screen, const struct author *author)
{
	uint64_t since = map_get(&screen->followed, author->tid, 0);

	return since && since <= author->time;
}

static bool keeps(struct screen *screen, const struct raw_record *record)
{
	struct author author = author_of(screen, record);

	if (screen->drops_doubles && is_double(screen, record, &author))
		return false;
	if (screen->merges_ids)
		merge_id(screen, record, &author);
	if (screen->drops_strangers)
		follow(screen, record, &author);
	/* The record of its fork may be in a ring that was drained just too early. */
	if (screen->drops_strangers && record->type == PERF_RECORD_SAMPLE &&
	    event_is_software(author.event, PERF_COUNT_SW_BPF_OUTPUT) &&
	    !is_followed(screen, &author)) {
		buffer_add_bytes(&screen->undecided, record->whole);
		return false;
	}
	return true;
}

/* Adds those of `held` whose tasks have become known. The others go to `rest`, if it is given. */
static void reconsider(struct screen *screen, struct buffer *held, struct buffer *rest,
		       struct buffer *records)
{
	struct raw_record record;

	for (struct bytes left = buffer_bytes(held); raw_take_record(&left, &record);) {
		struct author author = author_of(screen, &record);
		struct buffer *out = is_followed(screen, &author) ? records : rest;

		if (out)
			buffer_add_bytes(out, record.whole);
	}
	held->size = 0;
}

void screen_records(struct screen *screen, struct buffer *records)
{
	struct raw_record record;
	size_t kept = 0;

	if (!screen->drops_doubles && !screen->drops_strangers && !screen->merges_ids)
		return;
	if (screen->drops_doubles)
		note_births(screen, buffer_bytes(records));
	for (struct bytes left = buffer_bytes(records); raw_take_record(&left, &record);) {
		if (keeps(screen, &record)) {
			memmove(records->data + kept, record.whole.data, record.whole.size);
			kept += record.whole.size;
		}
	}
	records->size = kept;
	reconsider(screen, &screen->waiting, NULL, records);
	reconsider(screen, &screen->undecided, &screen->waiting, records);
}
