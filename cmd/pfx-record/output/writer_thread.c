#include "writer_thread.h"

#include <stdatomic.h>

#include "counter_bases.h"
#include "os/thread.h"
#include "raw/writer.h"
#include "raw_output.h"
#include "tracker.h"

/* A flight recorder has watermarks only at its snapshots. No record is drained later than this. */
#define DELAY_MAX NS_PER_SECOND

struct writer_thread {
	struct writer_setup setup;
	struct os_thread thread;
	atomic_bool has_failed, is_full;
	struct error *error;

	struct raw_output *raw;
	struct tracker *tracker; /* NULL unless the output is a file in perf's format */
	uint64_t earlier_bytes;	 /* in the files before this one */
	uint64_t initial_size;	 /* of this file, before its first record of its own */
	uint64_t last_record, last_watermark; /* their times */

	uint64_t cut;	     /* the time at which the file ends, or 0 if that is not decided */
	struct buffer later; /* the records after that time */
	struct counter_bases *counters; /* NULL unless there are cuts, and counters */
	bool owes_cut; /* One has been asked for, and will be made after this one. */
};

static struct error *write_records(struct writer_thread *writer, struct buffer *records)
{
	if (writer->counters)
		counter_bases_subtract(writer->counters, records);
	if (writer->tracker)
		tracker_note(writer->tracker, buffer_bytes(records));
	return raw_output_write(writer->raw, buffer_bytes(records));
}

static struct error *start_file(struct writer_thread *writer)
{
	const struct writer_setup *setup = &writer->setup;

	return raw_output_create(setup->recording, setup->preamble,
				 destination_output(setup->destination), writer->tracker,
				 &writer->raw);
}

static struct error *end_file(struct writer_thread *writer, uint64_t time)
{
	struct file_summary summary = {};

	if (writer->tracker) {
		tracker_advance(writer->tracker, time);
		summary = tracker_summary(writer->tracker);
	}
	TRY(raw_output_end(writer->raw, &summary));
	writer->earlier_bytes += raw_output_size(writer->raw);
	raw_output_destroy(TAKE(writer->raw));
	return destination_end_file(writer->setup.destination);
}

static struct error *switch_file(struct writer_thread *writer)
{
	AUTO(buffer_release) struct buffer carried = {};

	TRY(end_file(writer, writer->cut));
	writer->cut = 0;
	TRY(destination_start_file(writer->setup.destination));
	TRY(start_file(writer));
	if (writer->counters)
		counter_bases_start_file(writer->counters);
	tracker_start_file(writer->tracker, &carried);
	TRY(raw_output_write(writer->raw, buffer_bytes(&carried)));
	writer->initial_size = raw_output_size(writer->raw);
	TRY(write_records(writer, &writer->later));
	writer->later.size = 0;
	return NULL;
}

static void decide_on_cut(struct writer_thread *writer, const struct batch *batch)
{
	const struct settings *settings = writer->setup.recording->settings;
	uint64_t size = raw_output_size(writer->raw) - writer->initial_size;

	writer->owes_cut |= batch->is_snapshot && settings_switch_output(settings);
	if (writer->cut ||
	    !(writer->owes_cut || (settings->switching.size && size >= settings->switching.size)))
		return;
	writer->cut = batch->drained_from; /* Every sample in the earlier batches is older. */
	writer->owes_cut = false;
}

static void set_aside_later_records(struct writer_thread *writer, struct buffer *records)
{
	struct raw_record record;
	size_t kept = 0;

	for (struct bytes left = buffer_bytes(records); raw_take_record(&left, &record);) {
		if (record_time(writer->setup.recording, &record) > writer->cut) {
			buffer_add_bytes(&writer->later, record.whole);
		} else {
			memmove(records->data + kept, record.whole.data, record.whole.size);
			kept += record.whole.size;
		}
	}
	records->size = kept;
}

static void add_markers(struct writer_thread *writer, struct batch *batch)
{
	struct buffer *records = &batch->records;
	bool is_live = !destination_output(writer->setup.destination)->is_file;

	if (records->size)
		writer->last_record = batch->drained_by;
	if (batch->ends_round)
		raw_end(records, raw_begin(records, RAW_FINISHED_ROUND, 0));
	/* A file needs no further watermark once one has passed its last record. */
	if (batch->watermark && (is_live || writer->last_watermark < writer->last_record)) {
		size_t start = raw_begin_extra(records, EXTRA_WATERMARK);

		buffer_add_u64(records, writer->last_watermark = batch->watermark);
		raw_end(records, start);
	}
}

static struct error *write_batch(struct writer_thread *writer, struct batch *batch)
{
	const struct settings *settings = writer->setup.recording->settings;
	/* A flight recorder with a single file leaves it whole after each snapshot. */
	bool marks = batch->is_snapshot && writer->tracker && settings->overwrites &&
		     !settings_switch_output(settings);
	uint64_t complete_until =
		MAX(batch->watermark, MAX(batch->drained_from, DELAY_MAX) - DELAY_MAX);

	decide_on_cut(writer, batch);
	if (writer->cut)
		set_aside_later_records(writer, &batch->records);
	add_markers(writer, batch);
	TRY(marks ? raw_output_mark(writer->raw, false) : NULL);
	TRY(write_records(writer, &batch->before));
	TRY(write_records(writer, &batch->records));
	TRY(marks ? raw_output_mark(writer->raw, true) : NULL);
	if (settings->max_size && raw_output_size(writer->raw) >= settings->max_size)
		writer->is_full = true;
	if (writer->cut && complete_until >= writer->cut)
		TRY(switch_file(writer));
	if (writer->tracker)
		tracker_advance(writer->tracker, complete_until);
	return raw_output_commit(writer->raw);
}

static struct error *write_all(struct writer_thread *writer)
{
	struct backlog *backlog = writer->setup.backlog;

	/* Removing a large earlier file takes long, so it is done while the rings are drained. */
	TRY(destination_commit(writer->setup.destination));
	TRY(start_file(writer));
	for (struct batch *batch; (batch = backlog_take(backlog, QUEUE_ANNOTATED, 0));) {
		struct error *error = write_batch(writer, batch);

		backlog_give_back(backlog, batch);
		TRY(error);
	}
	TRY(writer->cut ? switch_file(writer) : NULL);
	return end_file(writer, UINT64_MAX);
}

static void *run(void *context)
{
	struct writer_thread *writer = context;

	writer->error = write_all(writer);
	writer->has_failed = writer->error;
	if (writer->raw) { /* What did fit on the disk stays readable, with its binaries. */
		error_destroy(raw_output_commit(writer->raw));
		if (writer->tracker)
			tracker_advance(writer->tracker, UINT64_MAX);
	}
	return NULL;
}

struct error *writer_thread_start(const struct writer_setup *setup, struct writer_thread **result)
{
	struct writer_thread *writer = *result = xcalloc(1, sizeof(*writer));

	writer->setup = *setup;
	if (destination_is_own_file(setup->destination))
		writer->tracker = tracker_create(setup->recording, setup->keeper);
	if (settings_switch_output(setup->recording->settings))
		writer->counters = counter_bases_create(setup->recording);
	return os_thread_start(&writer->thread, run, writer);
}

bool writer_thread_has_failed(const struct writer_thread *writer)
{
	return writer->has_failed;
}

bool writer_thread_is_full(const struct writer_thread *writer)
{
	return writer->is_full;
}

struct error *writer_thread_finish(struct writer_thread *writer, uint64_t *bytes)
{
	backlog_close(writer->setup.backlog, QUEUE_ANNOTATED);
	os_thread_join(&writer->thread);
	struct error *error = writer->error;

	*bytes = writer->earlier_bytes;
	raw_output_destroy(writer->raw);
	counter_bases_destroy(writer->counters);
	tracker_destroy(writer->tracker);
	buffer_release(&writer->later);
	free(writer);
	return error;
}
