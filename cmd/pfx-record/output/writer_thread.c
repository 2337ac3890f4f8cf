#include "writer_thread.h"

#include <pthread.h>
#include <stdatomic.h>

#include "raw/writer.h"

struct writer_thread {
	struct backlog *backlog;
	struct destination *destination;
	pthread_t thread;
	bool is_running;
	atomic_bool has_failed;
	struct error *error;

	struct compressor *compressor; /* NULL without -z */
	struct buffer packed;	       /* records, compressed */
	uint32_t checksum;	       /* of the blocks so far */
	uint64_t bytes;
};

static struct error *send_plain(struct writer_thread *writer, struct bytes bytes)
{
	struct output *output = &writer->destination->output;

	for (struct cursor records = cursor_of(bytes, false); cursor_left(&records);) {
		struct bytes block = raw_take_block(&output->buffer, &records, &writer->checksum);

		writer->bytes += output->buffer.size + block.size;
		TRY(output_flush_with(output, block));
	}
	return NULL;
}

/* The preamble waits in the output's buffer. All of it but the pipe header goes into blocks too. */
static struct error *send_preamble(struct writer_thread *writer)
{
	struct buffer *waiting = &writer->destination->output.buffer;
	AUTO(buffer_release) struct buffer records = {};

	buffer_add(&records, waiting->data + RAW_PIPE_HEADER_SIZE,
		   waiting->size - RAW_PIPE_HEADER_SIZE);
	waiting->size = RAW_PIPE_HEADER_SIZE;
	return send_plain(writer, buffer_bytes(&records));
}

static struct error *send_records(struct writer_thread *writer, struct buffer *records)
{
	struct bytes bytes = buffer_bytes(records);

	writer->packed.size = 0;
	if (writer->compressor)
		raw_add_compressed(&writer->packed, writer->compressor, bytes);
	return send_plain(writer, writer->compressor ? buffer_bytes(&writer->packed) : bytes);
}

static struct error *send_batch(struct writer_thread *writer, struct batch *batch)
{
	struct buffer *records = &batch->records;

	if (batch->ends_round)
		raw_end(records, raw_begin(records, RAW_FINISHED_ROUND, 0));
	if (batch->watermark) {
		size_t start = raw_begin_extra(records, EXTRA_WATERMARK);

		buffer_add_u64(records, batch->watermark);
		raw_end(records, start);
	}
	return send_records(writer, &batch->before) ?: send_records(writer, records);
}

static struct error *send_all(struct writer_thread *writer)
{
	AUTO(buffer_release) struct buffer end = {};

	/* Removing a large earlier file takes long, so it is done while the rings are drained. */
	TRY(destination_commit(writer->destination));
	TRY(send_preamble(writer));
	for (struct batch *batch; (batch = backlog_take(writer->backlog, QUEUE_ANNOTATED, 0));) {
		struct error *error = send_batch(writer, batch);

		backlog_give_back(writer->backlog, batch);
		TRY(error);
	}
	raw_end(&end, raw_begin_extra(&end, EXTRA_END));
	return send_plain(writer, buffer_bytes(&end));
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

	writer->backlog = backlog;
	writer->destination = destination;
	writer->compressor = level ? compressor_create(level) : NULL;
	int failure = pthread_create(&writer->thread, NULL, run, writer);

	writer->is_running = !failure;
	return failure ? error_new("cannot start a thread: %s", strerror(failure)) : NULL;
}

bool writer_thread_has_failed(const struct writer_thread *writer)
{
	return writer->has_failed;
}

struct error *writer_thread_finish(struct writer_thread *writer, uint64_t *bytes)
{
	backlog_close(writer->backlog, QUEUE_ANNOTATED);
	if (writer->is_running)
		pthread_join(writer->thread, NULL);
	struct error *error = writer->error;

	*bytes = writer->bytes;
	compressor_destroy(writer->compressor);
	buffer_release(&writer->packed);
	free(writer);
	return error;
}
