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
	map_release(&screen->followed);
	buffer_release(&screen->undecided);
	buffer_release(&screen->waiting);
	buffer_release(&screen->scratch);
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
	const struct selector *selectors = screen->counters->selectors->list.items;
	const struct counter *counter =
		counters_find(screen->counters, raw_record_id(&selectors->event, record));
	struct author author = { counter, &selectors[counter->selector].event };
	struct raw_sample sample;

	if (record->type != PERF_RECORD_SAMPLE) {
		struct raw_origin origin = raw_parse_trailer(author.event, record);

		author.tid = origin.tid;
		author.time = origin.time;
	} else if (raw_parse_sample(author.event, record, &screen->scratch, &sample)) {
		author.tid = sample.tid;
		author.time = sample.sample.time;
	}
	return author;
}

static void note_task(struct screen *screen, const struct raw_record *record,
		      const struct author *author)
{
	const struct counters *counters = screen->counters;
	struct cursor body = raw_record_body(record);

	cursor_skip(&body, record->type == PERF_RECORD_FORK ? 8 : 4);
	uint32_t tid = cursor_u32(&body);

	if (screen->drops_strangers && !map_get(&screen->followed, tid, 0) &&
	    (record->type == PERF_RECORD_COMM || author->event->attr.inherit))
		map_put(&screen->followed, tid, 0, author->time);
	/* An earlier thread with this id may have had other counters. */
	for (size_t i = 0; screen->drops_doubles && record->type == PERF_RECORD_FORK &&
			   i < counters->selectors->list.count;
	     i++)
		vec_each(cpu, &counters->cpus)
			map_remove(&screen->sources, tid, i << 32 | *cpu);
}

static bool is_double(struct screen *screen, const struct author *author)
{
	uint64_t slot = (uint64_t)author->counter->selector << 32 | author->counter->cpu;
	uint64_t source = map_get(&screen->sources, author->tid, slot);

	if (!source)
		map_put(&screen->sources, author->tid, slot, author->counter->id);
	return source && source != author->counter->id;
}

static bool is_followed(const struct screen *screen, const struct author *author)
{
	uint64_t since = map_get(&screen->followed, author->tid, 0);

	return since && since <= author->time;
}

static bool keeps(struct screen *screen, const struct raw_record *record)
{
	struct author author = author_of(screen, record);

	if (screen->drops_doubles && record->type != PERF_RECORD_LOST &&
	    author.counter->is_of_task && is_double(screen, &author))
		return false;
	if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_COMM)
		note_task(screen, record, &author);
	/* The record of its fork may be in a ring that was drained just too early. */
	if (screen->drops_strangers && record->type == PERF_RECORD_SAMPLE &&
	    event_is_software(author.event, PERF_COUNT_SW_BPF_OUTPUT) &&
	    !is_followed(screen, &author)) {
		buffer_add_bytes(&screen->undecided, record->whole);
		return false;
	}
	if (screen->merges_ids && !event_samples(author.event, PERF_SAMPLE_READ))
		memcpy((uint8_t *)record->whole.data +
			       (record->type == PERF_RECORD_SAMPLE
					? RAW_RECORD_HEADER_SIZE
					: record->whole.size - sizeof(uint64_t)),
		       &screen->first_ids.items[author.counter->selector], sizeof(uint64_t));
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
