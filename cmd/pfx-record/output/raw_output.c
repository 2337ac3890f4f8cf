#include "raw_output.h"

#include <unistd.h>

#include "preamble.h"
#include "raw/writer.h"

struct raw_output {
	struct output *output;
	struct perf_file *file;	       /* NULL for the pipe format */
	struct compressor *compressor; /* NULL without -z */
	struct buffer packed;	       /* records, compressed */
	uint32_t checksum;	       /* of the blocks so far */
	uint64_t size;		       /* up to the end of the last whole block */
	uint64_t preamble_end;	       /* 0 until that is written */
	uint64_t committed;	       /* the size that the file's header states */
};

static struct error *check(const struct raw_output *raw, bool has_succeeded)
{
	return has_succeeded ? NULL : error_errno("cannot write %s", raw->output->name);
}

/* Writes what waits in the output's buffer, and then these bytes. */
static struct error *write_bytes(struct raw_output *raw, struct bytes bytes)
{
	size_t size = raw->output->buffer.size + bytes.size;

	TRY(check(raw, !raw->file || perf_file_drop_table(raw->file)));
	TRY(output_flush_with(raw->output, bytes));
	raw->size += size;
	return NULL;
}

static struct error *write_blocks(struct raw_output *raw, struct bytes bytes)
{
	for (struct cursor records = cursor_of(bytes, false); cursor_left(&records);)
		TRY(write_bytes(raw,
				raw_take_block(&raw->output->buffer, &records, &raw->checksum)));
	return NULL;
}

struct error *raw_output_create(const struct recording *recording, struct bytes preamble,
				struct output *output, bool is_perf_file,
				struct raw_output **result)
{
	struct raw_output *raw = *result = xcalloc(1, sizeof(*raw));
	int level = recording->settings->compression_level;
	AUTO(buffer_release) struct buffer blocks = {};

	*raw = (struct raw_output){ .output = output,
				    .compressor = level ? compressor_create(level) : NULL };
	for (struct cursor records = cursor_of(preamble, false); cursor_left(&records);)
		buffer_add_bytes(&blocks, raw_take_block(&blocks, &records, &raw->checksum));
	if (is_perf_file)
		raw->file = perf_file_create(recording, buffer_bytes(&blocks), output->fd,
					     &output->buffer);
	else
		raw_add_pipe_header(&output->buffer);
	TRY(write_bytes(raw, buffer_bytes(&blocks)));
	raw->preamble_end = raw->size;
	return NULL;
}

void raw_output_destroy(struct raw_output *raw)
{
	if (!raw)
		return;
	perf_file_destroy(raw->file);
	compressor_destroy(raw->compressor);
	buffer_release(&raw->packed);
	free(raw);
}

struct error *raw_output_write(struct raw_output *raw, struct bytes records)
{
	raw->packed.size = 0;
	if (raw->compressor)
		raw_add_compressed(&raw->packed, raw->compressor, records);
	return write_blocks(raw, raw->compressor ? buffer_bytes(&raw->packed) : records);
}

struct error *raw_output_commit(struct raw_output *raw)
{
	/* A header that states no data means that all the rest is data, so no table may follow. */
	if (!raw->file || raw->size == raw->preamble_end ||
	    (raw->committed == raw->size && !raw->output->failed))
		return NULL;
	raw->committed = raw->size;
	return check(raw, perf_file_write_table(raw->file, raw->size, NULL));
}

struct error *raw_output_mark(struct raw_output *raw, bool is_whole)
{
	AUTO(buffer_release) struct buffer mark = {};

	if (is_whole)
		raw_end(&mark, raw_begin_extra(&mark, EXTRA_END));
	else
		preamble_add_start(&mark);
	return write_blocks(raw, buffer_bytes(&mark));
}

struct error *raw_output_end(struct raw_output *raw, const struct file_summary *summary)
{
	TRY(raw_output_mark(raw, true));
	raw->committed = raw->size;
	return check(raw, !raw->file || perf_file_write_table(raw->file, raw->size, summary));
}

uint64_t raw_output_size(const struct raw_output *raw)
{
	return raw->size;
}
