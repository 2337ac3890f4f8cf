#include "writer_thread.h"

#include <pthread.h>
#include <stdatomic.h>

#include "../host/stack_trimmer.h"
#include "../host/synthesize.h"
#include "../kernel/record_filter.h"

struct writer_thread {
	const struct recording *recording;
	struct backlog *backlog;
	struct destination *destination;
	pthread_t thread;
	bool is_running;
	atomic_bool has_failed;
	struct error *error;

	struct record_filter *filter;
	struct stack_trimmer *trimmer;
	struct annotator annotator;
	struct compressor *compressor; /* NULL without -z */
	struct buffer extra, packed;
	uint64_t bytes;
};

static struct error *send_plain(struct writer_thread *writer, struct bytes bytes)
{
	struct output *output = &writer->destination->output;

	writer->bytes += output->buffer.size + bytes.size;
	return output_flush_with(output, bytes);
}

static struct error *send_records(struct writer_thread *writer, struct buffer *records)
{
	struct bytes bytes = buffer_bytes(records);

	records->size = writer->packed.size = 0;
	if (writer->compressor)
		raw_add_compressed(&writer->packed, writer->compressor, bytes);
	return send_plain(writer, writer->compressor ? buffer_bytes(&writer->packed) : bytes);
}

/*
 * This follows the enabling of the events, so that nothing can happen unseen between the two.
 * Nothing is written until all is read: a process may be gone once a slow reader has taken its
 * part.
 */
static void gather_what_was_there(struct writer_thread *writer, struct buffer *all)
{
	AUTO(buffer_release) struct buffer records = {};
	AUTO_VEC u32_vec pids = {};

	synthesize_vdso(all);
	synthesize_cgroups(writer->recording, all);
	synthesize_list_processes(writer->recording, &pids);
	vec_each(pid, &pids) {
		records.size = 0;
		synthesize_process(writer->recording, (pid_t)*pid, &records);
		annotate_records(&writer->annotator, &records, all);
		buffer_add_bytes(all, buffer_bytes(&records));
	}
}

/* Removing a large earlier file takes long, so that too is done while the rings are drained. */
static struct error *send_start(struct writer_thread *writer)
{
	AUTO(buffer_release) struct buffer records = {};

	gather_what_was_there(writer, &records);
	TRY(destination_commit(writer->destination));
	return send_records(writer, &records);
}

static struct error *send_batch(struct writer_thread *writer, struct batch *batch)
{
	struct buffer *records = &batch->records;

	record_filter_apply(writer->filter, records);
	stack_trimmer_apply(writer->trimmer, records);

	bool has_records = records->size;

	annotate_records(&writer->annotator, records, &writer->extra);
	/*
	 * Code is named before it runs, so the files now have the names for all of these samples.
	 */
	jit_watch_poll(&writer->annotator.jit, records);
	if (batch->ends_round && has_records)
		raw_end(records, raw_begin(records, RAW_FINISHED_ROUND, 0));
	if (batch->watermark) {
		size_t start = raw_begin_extra(records, EXTRA_WATERMARK);

		buffer_add_u64(records, batch->watermark);
		raw_end(records, start);
	}
	return send_records(writer, &writer->extra) ?: send_records(writer, records);
}

static struct error *send_all(struct writer_thread *writer)
{
	TRY(send_start(writer));
	for (struct batch *batch; (batch = backlog_take(writer->backlog));) {
		struct error *error = send_batch(writer, batch);

		backlog_give_back(writer->backlog, batch);
		TRY(error);
	}
	raw_end(&writer->extra, raw_begin_extra(&writer->extra, EXTRA_END));
	return send_plain(writer, buffer_bytes(&writer->extra));
}

static void *run(void *context)
{
	struct writer_thread *writer = context;

	writer->error = send_all(writer);
	writer->has_failed = writer->error;
	return NULL;
}

struct error *writer_thread_start(const struct recording *recording, struct backlog *backlog,
				  struct destination *destination, struct writer_thread **result)
{
	struct writer_thread *writer = *result = xcalloc(1, sizeof(*writer));
	int level = recording->settings->compression_level;

	writer->recording = recording;
	writer->backlog = backlog;
	writer->destination = destination;
	writer->filter = record_filter_create(recording);
	writer->trimmer = stack_trimmer_create(recording);
	writer->compressor = level ? compressor_create(level) : NULL;
	annotator_init(&writer->annotator, recording);
	int failure = pthread_create(&writer->thread, NULL, run, writer);

	writer->is_running = !failure;
	return failure ? error_new("cannot start a thread: %s", strerror(failure)) : NULL;
}

bool writer_thread_has_failed(const struct writer_thread *writer)
{
	return writer->has_failed;
}

struct error *writer_thread_finish(struct writer_thread *writer, struct totals *totals,
				   uint64_t *bytes)
{
	backlog_close(writer->backlog);
	if (writer->is_running)
		pthread_join(writer->thread, NULL);
	struct error *error = writer->error;

	*totals = writer->annotator.totals;
	*bytes = writer->bytes;
	record_filter_destroy(writer->filter);
	stack_trimmer_destroy(writer->trimmer);
	annotator_release(&writer->annotator);
	compressor_destroy(writer->compressor);
	buffer_release(&writer->extra);
	buffer_release(&writer->packed);
	free(writer);
	return error;
}
