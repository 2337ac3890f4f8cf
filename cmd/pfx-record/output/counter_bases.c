#include "counter_bases.h"

#include "os/procfs.h"

struct counter {
	uint64_t base, last; /* the last values in the earlier files, and in any */
	uint64_t gone_at;    /* when its thread was first seen to be gone, or 0 */
};

struct counter_bases {
	const struct recording *recording;
	struct map counters; /* by id and, if each thread has its own, by tid */
	uint64_t latest;     /* the time of any sample */
};

struct counter_bases *counter_bases_create(const struct recording *recording)
{
	if (!selectors_sample(recording->selectors, PERF_SAMPLE_READ))
		return NULL;
	struct counter_bases *bases = xcalloc(1, sizeof(*bases));

	bases->recording = recording;
	return bases;
}

void counter_bases_destroy(struct counter_bases *bases)
{
	if (!bases)
		return;
	for (struct map_entry *entry = NULL; (entry = map_next(&bases->counters, entry));)
		free(entry->pointer);
	map_release(&bases->counters);
	free(bases);
}

static uint64_t subtract_base(struct counter_bases *bases, struct counter_value read, int32_t tid)
{
	struct counter *counter = map_get_pointer(&bases->counters, read.id, tid);

	if (!counter)
		map_put_pointer(&bases->counters, read.id, tid,
				counter = xcalloc(1, sizeof(*counter)));
	if (read.value < counter->last) /* A new thread has the tid. */
		*counter = (struct counter){};
	counter->last = read.value;
	return read.value - counter->base;
}

static void change_sample(struct counter_bases *bases, const struct raw_record *record)
{
	const struct recording *recording = bases->recording;
	const struct event event = selector_declared_event(
		&recording->selectors->list
			 .items[recording_writer_of(recording, record)->selector]);
	struct raw_sample raw;

	if (!raw_parse_sample(&event, record, NULL, &raw) || !sample_has(&raw.sample, PART_READ))
		return;
	struct bytes read = raw.sample.parts[PART_READ];

	bases->latest = MAX(bases->latest, raw.sample.time);
	for (size_t i = 0; i < raw_counter_count(&event, read); i++) {
		uint64_t value = subtract_base(bases, raw_counter(&event, read, i),
					       event.attr.inherit ? raw.tid : 0);

		memcpy((uint8_t *)read.data + raw_counter_at(&event, i), &value, sizeof(value));
	}
}

void counter_bases_subtract(struct counter_bases *bases, struct buffer *records)
{
	struct raw_record record;

	for (struct bytes left = buffer_bytes(records); raw_take_record(&left, &record);)
		if (record.type == PERF_RECORD_SAMPLE)
			change_sample(bases, &record);
}

void counter_bases_start_file(struct counter_bases *bases)
{
	AUTO(map_release) struct map all = bases->counters;

	bases->counters = (struct map){};
	for (struct map_entry *entry = NULL; (entry = map_next(&all, entry));) {
		struct counter *counter = entry->pointer;

		counter->base = counter->last;
		if (!counter->gone_at && procfs_task_is_gone((pid_t)entry->b))
			counter->gone_at = clock_now(bases->recording->settings->clock);
		/* Its last samples may still be in the backlog. */
		if (counter->gone_at && counter->gone_at < bases->latest)
			free(counter);
		else
			map_put_pointer(&bases->counters, entry->a, entry->b, counter);
	}
}
