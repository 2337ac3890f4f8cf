#include "repair.h"

#include "raw/writer.h"
#include "synthesize.h"

/* Beyond this many, the repaired processes are forgotten, and are then merely repaired again. */
enum { REPAIRED_MAX = 1 << 16 };

struct snapshot {
	pid_t pid;
	uint64_t time;	  /* that its records carry */
	uint64_t read_by; /* when /proc had been read */
	bool is_outdated; /* the process may have changed between those two times */
	struct buffer records;
};

struct repair {
	const struct recording *recording;
	snapshot_annotator *annotate;
	void *context;

	bool has_overflowed;
	uint64_t earliest_date; /* of a new snapshot: after the last overflow and earlier batches */
	struct map repaired;	/* the pids that have had a snapshot since the last overflow */
	struct map held;	/* snapshots, by pid */

	/* The times of each pid's first sample and last change in the current batch. */
	struct map first_samples, last_changes;
};

struct repair *repair_create(const struct recording *recording, snapshot_annotator *annotate,
			     void *context)
{
	struct repair *repair = xcalloc(1, sizeof(*repair));

	*repair =
		(struct repair){ .recording = recording, .annotate = annotate, .context = context };
	return repair;
}

static void destroy_snapshot(struct snapshot *snapshot)
{
	buffer_release(&snapshot->records);
	free(snapshot);
}

void repair_destroy(struct repair *repair)
{
	if (!repair)
		return;
	for (struct map_entry *entry = NULL; (entry = map_next(&repair->held, entry));)
		destroy_snapshot(entry->pointer);
	map_release(&repair->held);
	map_release(&repair->repaired);
	map_release(&repair->first_samples);
	map_release(&repair->last_changes);
	free(repair);
}

bool repair_begin_batch(struct repair *repair, const struct batch *batch)
{
	if (batch->overflowed_at || repair->repaired.count > REPAIRED_MAX)
		map_clear(&repair->repaired);
	if (batch->overflowed_at) {
		repair->has_overflowed = true;
		repair->earliest_date = batch->drained_by;
	}
	return repair->has_overflowed;
}

void repair_note_sample(struct repair *repair, pid_t pid, uint64_t time)
{
	uint64_t first = map_get(&repair->first_samples, pid, 0);

	if (pid > 0 && time && (!first || time < first))
		map_put(&repair->first_samples, pid, 0, time == NO_TIME ? 1 : time);
}

void repair_note_change(struct repair *repair, pid_t pid, uint64_t time)
{
	struct snapshot *snapshot = map_get_pointer(&repair->held, pid, 0);

	if (snapshot && time > snapshot->time && time <= snapshot->read_by)
		snapshot->is_outdated = true;
	if (time > map_get(&repair->last_changes, pid, 0))
		map_put(&repair->last_changes, pid, 0, time);
}

/* Passes on or discards the snapshots that this batch decides. */
static void decide_snapshots(struct repair *repair, struct batch *batch)
{
	AUTO(map_release) struct map all = repair->held;

	repair->held = (struct map){};
	for (struct map_entry *entry = NULL; (entry = map_next(&all, entry));) {
		struct snapshot *snapshot = entry->pointer;

		if (snapshot->is_outdated ||
		    (batch->overflowed_at && batch->overflowed_at <= snapshot->read_by)) {
			map_remove(&repair->repaired, snapshot->pid, 0);
		} else if (batch->drained_from > snapshot->read_by) {
			buffer_add_bytes(&batch->records, buffer_bytes(&snapshot->records));
		} else {
			map_put_pointer(&repair->held, snapshot->pid, 0, snapshot);
			continue;
		}
		destroy_snapshot(snapshot);
	}
}

static void take_snapshot(struct repair *repair, pid_t pid, uint64_t first_sample)
{
	struct snapshot *snapshot = xcalloc(1, sizeof(*snapshot));
	uint64_t last_change = map_get(&repair->last_changes, pid, 0);

	snapshot->pid = pid;
	snapshot->time = MAX(MAX(first_sample - 1, last_change + 1), repair->earliest_date);
	synthesize_process(repair->recording, pid, snapshot->time, &snapshot->records);
	snapshot->read_by = clock_now(repair->recording->settings->clock);
	repair->annotate(repair->context, &snapshot->records);
	map_put_pointer(&repair->held, pid, 0, snapshot);
	map_put(&repair->repaired, pid, 0, true);
}

uint64_t repair_end_batch(struct repair *repair, struct batch *batch)
{
	uint64_t earliest = UINT64_MAX;

	if (!repair->has_overflowed)
		return earliest;
	decide_snapshots(repair, batch);
	if (batch->overflowed_at) {
		size_t start = raw_begin_extra(&batch->records, EXTRA_OVERFLOW);

		buffer_add_u64(&batch->records, batch->overflowed_at);
		raw_end(&batch->records, start);
	}
	for (struct map_entry *entry = NULL; (entry = map_next(&repair->first_samples, entry));)
		if (!map_get(&repair->repaired, entry->a, 0) &&
		    !map_get(&repair->held, entry->a, 0))
			take_snapshot(repair, (pid_t)entry->a, entry->value);
	map_clear(&repair->first_samples);
	map_clear(&repair->last_changes);
	repair->earliest_date = batch->drained_by;
	for (struct map_entry *entry = NULL; (entry = map_next(&repair->held, entry));)
		earliest = MIN(earliest, ((struct snapshot *)entry->pointer)->time);
	return earliest;
}
