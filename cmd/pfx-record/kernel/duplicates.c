#include "duplicates.h"

#include "exits.h"

struct duplicates {
	const struct recording *recording;
	struct map sources; /* by thread and source_key(): the id whose records are kept */
	struct map births;  /* by thread: the time of the fork or exec that gave it its tid */
	struct exits *exits;
};

struct duplicates *duplicates_create(const struct recording *recording)
{
	if (!recording->may_count_twice)
		return NULL;
	struct duplicates *duplicates = xcalloc(1, sizeof(*duplicates));

	duplicates->recording = recording;
	duplicates->exits = exits_create();
	return duplicates;
}

void duplicates_destroy(struct duplicates *duplicates)
{
	if (!duplicates)
		return;
	map_release(&duplicates->sources);
	map_release(&duplicates->births);
	exits_destroy(duplicates->exits);
	free(duplicates);
}

static uint64_t source_key(uint64_t selector, uint32_t cpu, bool is_before_birth)
{
	return selector << 33 | (uint64_t)is_before_birth << 32 | cpu;
}

static void forget_sources(struct duplicates *duplicates, uint32_t tid)
{
	const struct recording *recording = duplicates->recording;

	for (size_t i = 0; i < 2 * recording->selectors->list.count; i++)
		vec_each(cpu, &recording->cpus)
			map_remove(&duplicates->sources, tid, source_key(i / 2, *cpu, i % 2));
}

static void forget_exited_threads(struct duplicates *duplicates)
{
	AUTO_VEC u32_vec tids = {};

	exits_take(duplicates->exits, &tids);
	vec_each(tid, &tids) {
		map_remove(&duplicates->births, *tid, 0);
		forget_sources(duplicates, *tid);
	}
}

/*
 * An earlier thread with the same tid had other events; so did a leader whose tid another thread
 * takes by its exec. The records of both may be in this batch, in any order.
 */
void duplicates_begin_batch(struct duplicates *duplicates, struct bytes records)
{
	const struct recording *recording = duplicates->recording;

	forget_exited_threads(duplicates);
	for (struct raw_record record; raw_take_record(&records, &record);) {
		if (!is_birth(&record))
			continue;
		uint32_t tid = subject_of(&record);
		uint64_t time = author_of(recording, &record).time;

		map_put(&duplicates->births, tid, 0,
			MAX(time, map_get(&duplicates->births, tid, 0)));
		forget_sources(duplicates, tid);
	}
}

bool duplicates_include(struct duplicates *duplicates, const struct raw_record *record,
			const struct author *author)
{
	const struct instance *instance = author->instance;

	exits_note(duplicates->exits, record, author);
	/* These records belong to no thread. */
	if (!instance->is_of_task || record->type == PERF_RECORD_LOST ||
	    record->type == PERF_RECORD_LOST_SAMPLES || record->type == PERF_RECORD_KSYMBOL)
		return false;
	uint64_t key = source_key(instance->selector, instance->cpu,
				  author->time < map_get(&duplicates->births, author->tid, 0));
	uint64_t source = map_get(&duplicates->sources, author->tid, key);

	if (!source)
		map_put(&duplicates->sources, author->tid, key, instance->id);
	return source && source != instance->id;
}
