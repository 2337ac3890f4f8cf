#include "drain.h"

#include "author.h"
#include "raw/writer.h"
#include "stack_dump.h"

/* How long the kernel may take between giving a record its time and making it visible. */
#define WRITING_TIME (30 * NS_PER_MS)

struct drainer {
	struct counters *counters;
	const struct recording *recording;
	struct backlog *backlog;
	struct switch_limit *limit;
	struct buffer *out;  /* the records of the batch that is being filled */
	uint64_t last_drain; /* on the recording's clock */
};

struct drainer *drainer_create(struct counters *counters, struct backlog *backlog,
			       struct switch_limit *limit)
{
	struct drainer *drainer = xcalloc(1, sizeof(*drainer));

	*drainer = (struct drainer){ .counters = counters,
				     .recording = counters_recording(counters),
				     .backlog = backlog,
				     .limit = limit };
	return drainer;
}

void drainer_destroy(struct drainer *drainer)
{
	free(drainer);
}

/*
 * A record_taker. The kernel pads each stack dump to its full size, and copying that would cost
 * more than all the rest. A record of a reopened counter has an unknown id, and is copied whole.
 */
static void add_without_padding(void *context, struct bytes bytes)
{
	struct drainer *drainer = context;
	const struct recording *recording = drainer->recording;
	struct raw_record record;
	struct raw_sample raw;

	raw_record_init(&record, bytes, false);
	const struct instance *writer = recording_writer_of(recording, &record);
	const struct event *event = recording_event(recording, writer);
	uint64_t id = raw_record_id(event, &record);

	if ((id && id != writer->id) || !stack_dump_find(event, &record, &raw)) {
		buffer_add_bytes(drainer->out, bytes);
		return;
	}
	char *to = buffer_room(drainer->out, bytes.size);
	struct stack_top *top = stack_top_of(backlog_stack_tops(drainer->backlog), raw.tid);
	size_t size = stack_top_needed_size(top, sample_bytes(&raw.sample, PART_STACK),
					    stack_dump_address(event, &raw));

	drainer->out->size += stack_dump_copy_truncated(&record, &raw, size, to);
}

/*
 * A ring whose records are in the batch from `start` on has overflowed. That happened after its
 * last record. The kernel's own record of the loss is of no use for this: it comes only with the
 * next record on that CPU, and has that one's time.
 */
static void note_overflow(const struct drainer *drainer, struct batch *batch, size_t start)
{
	struct bytes records = bytes_of(batch->records.data + start, batch->records.size - start);
	struct raw_record last = {};

	for (struct raw_record record; raw_take_record(&records, &record);)
		last = record;
	uint64_t time = last.type ? author_of(drainer->recording, &last).time : NO_TIME;

	if (time < drainer->last_drain || time > clock_now(drainer->recording->settings->clock))
		time = MAX(drainer->last_drain, 1);
	else
		time++; /* The last record itself is beyond doubt. */
	batch->overflowed_at = MIN(batch->overflowed_at ?: time, time);
}

/*
 * Says that hits of tracepoints are missing before this time, as the kernel does after it has
 * throttled an event. Otherwise an entry before the gap would be paired with an exit after it.
 */
static void add_resumption(const struct recording *recording, uint64_t time, struct buffer *out)
{
	size_t last_selector = SIZE_MAX;

	vec_each(instance, &recording->instances) {
		const struct event *event = recording_event(recording, instance);

		if (event->attr.type != PERF_TYPE_TRACEPOINT || instance->selector == last_selector)
			continue;
		size_t start = raw_begin(out, PERF_RECORD_UNTHROTTLE, 0);

		buffer_add_u64(out, time);
		buffer_add_u64(out, instance->id);
		buffer_add_u64(out, instance->id); /* the stream id */
		raw_add_trailer(event,
				&(struct raw_origin){ .cpu = (int32_t)instance->cpu,
						      .time = time,
						      .id = instance->id },
				out);
		raw_end(out, start);
		last_selector = instance->selector;
	}
}

/* A flight recorder's ring, whose records are in the batch from `start` on, has lost older ones. */
static void note_overwriting(const struct recording *recording, struct batch *batch, size_t start)
{
	struct bytes records = bytes_of(batch->records.data + start, batch->records.size - start);
	struct raw_record oldest;
	uint64_t time =
		raw_take_record(&records, &oldest) ? author_of(recording, &oldest).time : NO_TIME;

	if (time && time != NO_TIME)
		add_resumption(recording, time - 1, &batch->records);
}

void drain_rings(struct drainer *drainer, enum drain_kind kind)
{
	const struct recording *recording = drainer->recording;
	record_taker *take = selectors_largest_dump(recording->selectors) > LEAF_DUMP_SIZE
				     ? add_without_padding
				     : NULL;
	struct batch *batch = backlog_spare(drainer->backlog);
	ring_vec *rings = counters_rings(drainer->counters);
	uint64_t now = clock_now(recording->settings->clock);
	uint64_t resumed_at = counters_take_resumption(drainer->counters);
	bool has_waited = kind == DRAIN_LAST; /* for the records that were being written */

	drainer->out = &batch->records;
	batch->is_snapshot = kind == DRAIN_SNAPSHOT;
	batch->ends_round = true;
	vec_each(ring, rings) {
		size_t start = batch->records.size;

		has_waited |= ring->is_backward;
		if (ring->is_backward && kind == DRAIN_USUAL) {
			batch->ends_round = false;
		} else if (ring_drain(ring, &batch->records, take, drainer)) {
			if (ring->is_backward)
				note_overwriting(recording, batch, start);
			else
				note_overflow(drainer, batch, start);
		}
	}
	if (resumed_at)
		add_resumption(recording, resumed_at, &batch->records);
	if (counters_take_reopening(drainer->counters))
		batch->overflowed_at = MAX(drainer->last_drain, 1);
	batch->drained_from = drainer->last_drain = now;
	batch->drained_by = clock_now(recording->settings->clock);
	counters_restore_ids(drainer->counters, &batch->records);
	if (kind == DRAIN_LAST)
		counters_add_losses(drainer->counters, now, &batch->records);
	else if (drainer->limit)
		switch_limit_apply(drainer->limit, buffer_bytes(&batch->records), now);
	if (batch->ends_round)
		batch->watermark = has_waited ? now : now - WRITING_TIME;
	backlog_add(drainer->backlog, QUEUE_DRAINED, batch);
}
