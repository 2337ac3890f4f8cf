#include "scribe.h"

#include "synthesize.h"

static struct error *send_plain(struct scribe *scribe, struct bytes bytes)
{
	struct output *output = &scribe->destination->output;

	scribe->bytes += output->buffer.size + bytes.size;
	return output_flush_with(output, bytes);
}

static struct error *send_records(struct scribe *scribe, struct buffer *records)
{
	struct bytes bytes = buffer_bytes(records);

	records->size = scribe->packed.size = 0;
	if (scribe->compressor)
		raw_add_compressed(&scribe->packed, scribe->compressor, bytes);
	return send_plain(scribe, scribe->compressor ? buffer_bytes(&scribe->packed) : bytes);
}

/*
 * This follows the enabling of the events, so that nothing can happen unseen between the two.
 * Nothing is written until all is read: a process may be gone once a slow reader has taken its
 * part.
 */
static void gather_what_was_there(struct scribe *scribe, struct buffer *all)
{
	AUTO(buffer_release) struct buffer records = {};
	AUTO_VEC u32_vec pids = {};

	synthesize_vdso(all);
	synthesize_cgroups(scribe->counters, all);
	synthesize_list_processes(scribe->counters, &pids);
	vec_each(pid, &pids) {
		records.size = 0;
		synthesize_process(scribe->counters, (pid_t)*pid, &records);
		annotate_records(&scribe->annotator, &records, all);
		buffer_add_bytes(all, buffer_bytes(&records));
	}
}

/* Removing a large earlier file takes long, so that too is done while the rings are drained. */
static struct error *send_start(struct scribe *scribe)
{
	AUTO(buffer_release) struct buffer records = {};

	gather_what_was_there(scribe, &records);
	TRY(destination_commit(scribe->destination));
	return send_records(scribe, &records);
}

static struct error *send_batch(struct scribe *scribe, struct batch *batch)
{
	struct buffer *records = &batch->records;

	screen_records(&scribe->screen, records);

	bool has_records = records->size;

	annotate_records(&scribe->annotator, records, &scribe->extra);
	/*
	 * Code is named before it runs, so the files now have the names for all of these samples.
	 */
	jit_watch_poll(&scribe->annotator.jit, records);
	if (batch->ends_round && has_records)
		raw_end(records, raw_begin(records, RAW_FINISHED_ROUND, 0));
	if (batch->watermark) {
		size_t start = raw_begin_extra(records, EXTRA_WATERMARK);

		buffer_add_u64(records, batch->watermark);
		raw_end(records, start);
	}
	return send_records(scribe, &scribe->extra) ?: send_records(scribe, records);
}

static struct error *send_all(struct scribe *scribe)
{
	TRY(send_start(scribe));
	for (struct batch *batch; (batch = backlog_take(&scribe->backlog));) {
		struct error *error = send_batch(scribe, batch);

		backlog_give_back(&scribe->backlog, batch);
		TRY(error);
	}
	raw_end(&scribe->extra, raw_begin_extra(&scribe->extra, EXTRA_END));
	return send_plain(scribe, buffer_bytes(&scribe->extra));
}

static void *run(void *context)
{
	struct scribe *scribe = context;

	scribe->error = send_all(scribe);
	scribe->has_failed = scribe->error;
	return NULL;
}

struct error *scribe_start(struct scribe *scribe, const struct counters *counters,
			   struct destination *destination)
{
	int level = counters->settings->compression_level;

	*scribe = (struct scribe){ counters, destination,
				   .compressor = level ? compressor_create(level) : NULL };
	backlog_init(&scribe->backlog);
	screen_init(&scribe->screen, counters);
	annotator_init(&scribe->annotator, counters);
	int failure = pthread_create(&scribe->thread, NULL, run, scribe);

	scribe->is_running = !failure;
	return failure ? error_new("cannot start a thread: %s", strerror(failure)) : NULL;
}

struct error *scribe_finish(struct scribe *scribe)
{
	backlog_close(&scribe->backlog);
	if (scribe->is_running)
		pthread_join(scribe->thread, NULL);
	backlog_release(&scribe->backlog);
	screen_release(&scribe->screen);
	annotator_release(&scribe->annotator);
	compressor_destroy(scribe->compressor);
	buffer_release(&scribe->extra);
	buffer_release(&scribe->packed);
	return scribe->error;
}
