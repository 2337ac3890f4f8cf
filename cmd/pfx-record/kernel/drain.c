#include "drain.h"

#include "raw/layout.h"
#include "raw/writer.h"

/* How long the kernel may take between giving a record its time and making it visible. */
#define WRITING_TIME (30 * NS_PER_MS)

/* The kernel reports a loss with the next record that fits, and the last loss has none after it. */
static void add_losses(const struct counters *counters, uint64_t now, struct buffer *out)
{
	vec_each(counter, &counters->list) {
		uint64_t lost = counters_lost(counters, counter);

		if (!lost)
			continue;
		size_t start = raw_begin(out, PERF_RECORD_LOST_SAMPLES, 0);

		buffer_add_u64(out, lost);
		raw_add_trailer(
			counters_event(counters, counter),
			&(struct raw_origin){ 0, 0, (int32_t)counter->cpu, now, counter->id }, out);
		raw_end(out, start);
	}
}

void drain_rings(struct drainer *drainer, enum drain_kind kind)
{
	struct counters *counters = drainer->counters;
	record_taker *take = selectors_sample(counters->selectors, PERF_SAMPLE_STACK_USER)
				     ? dump_trimmer_add
				     : NULL;
	struct batch *batch = backlog_spare(drainer->backlog);

	uint64_t now = clock_now(counters->settings->clock);

	dump_trimmer_begin(&drainer->trimmer, &batch->records);
	batch->ends_round = true;
	vec_each(ring, &counters->rings) {
		if (ring->is_backward && kind == DRAIN_USUAL)
			batch->ends_round = false;
		else
			ring_drain(ring, &batch->records, take, &drainer->trimmer);
	}
	if (kind == DRAIN_LAST)
		add_losses(counters, now, &batch->records);
	if (batch->records.size)
		drainer->last_record = now;
	/* A file needs no sign of life once its last record has been released. */
	if (batch->ends_round &&
	    (drainer->is_live || drainer->last_watermark < drainer->last_record))
		batch->watermark = drainer->last_watermark =
			kind == DRAIN_USUAL ? now - WRITING_TIME : now;
	backlog_add(drainer->backlog, batch);
}
