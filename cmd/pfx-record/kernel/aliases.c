#include "aliases.h"

#include <pthread.h>

enum { WORD = sizeof(uint64_t) };

/* The second key of the map. */
enum { DECLARED_ID, COUNT_BEFORE };

struct aliases {
	const struct recording *recording;
	pthread_mutex_t lock; /* held only while memory is changed */
	struct map by_id;
};

struct aliases *aliases_create(const struct recording *recording)
{
	struct aliases *aliases = xcalloc(1, sizeof(*aliases));

	*aliases = (struct aliases){ .recording = recording, .lock = PTHREAD_MUTEX_INITIALIZER };
	return aliases;
}

void aliases_destroy(struct aliases *aliases)
{
	if (aliases)
		map_release(&aliases->by_id);
	free(aliases);
}

void aliases_add(struct aliases *aliases, uint64_t id, uint64_t declared_id, uint64_t count_before)
{
	pthread_mutex_lock(&aliases->lock);
	map_put(&aliases->by_id, id, DECLARED_ID, declared_id);
	if (count_before)
		map_put(&aliases->by_id, id, COUNT_BEFORE, count_before);
	pthread_mutex_unlock(&aliases->lock);
}

static void rewrite_id(const struct aliases *aliases, uint8_t *at)
{
	uint64_t declared = map_get(&aliases->by_id, load_u64(at), DECLARED_ID);

	if (declared)
		memcpy(at, &declared, WORD);
}

/* The recorder asks for no times, so each count is followed by its id. */
static void rewrite_counts(const struct aliases *aliases, const struct event *event,
			   struct bytes read)
{
	for (size_t i = 0; i < raw_counter_count(event, read); i++) {
		uint8_t *at = (uint8_t *)read.data + raw_counter_at(event, i);
		struct counter_value counter = raw_counter(event, read, i);
		uint64_t count = counter.value + map_get(&aliases->by_id, counter.id, COUNT_BEFORE);

		memcpy(at, &count, WORD);
		rewrite_id(aliases, at + WORD);
	}
}

static void rewrite_record(const struct aliases *aliases, const struct raw_record *record)
{
	const struct recording *recording = aliases->recording;
	struct raw_sample raw;

	if (event_samples(&recording->selectors->list.items[0].event, PERF_SAMPLE_IDENTIFIER))
		rewrite_id(aliases, record_identifier(record));
	const struct event *event =
		recording_event(recording, recording_writer_of(recording, record));

	if (record->type == PERF_RECORD_SAMPLE && event_samples(event, PERF_SAMPLE_READ) &&
	    raw_parse_sample(event, record, NULL, &raw))
		rewrite_counts(aliases, event, raw.sample.parts[PART_READ]);
}

void aliases_apply(struct aliases *aliases, struct buffer *records)
{
	struct raw_record record;

	pthread_mutex_lock(&aliases->lock);
	for (struct bytes left = buffer_bytes(records);
	     aliases->by_id.count && raw_take_record(&left, &record);)
		rewrite_record(aliases, &record);
	pthread_mutex_unlock(&aliases->lock);
}
