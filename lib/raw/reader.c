#include "raw/reader.h"

#include <unistd.h>

#include "io/checksum.h"

/* The most that a record may take, with a payload that lies outside its stated size. */
#define RAW_PAYLOAD_MAX (256 * MIB)

/* One file or pipe of records. */
struct raw_part {
	struct input *input;
	uint64_t end; /* the offset at which the records end, or UINT64_MAX if that is not known */
	uint64_t unread; /* how many bytes of a hardware trace are still to be skipped */
	uint64_t time;	 /* of the last record read; see raw_reader_advance() */
	bool is_done;
	struct verified_blocks verified; /* only pfx-record writes checksums */

	struct decompressor *decompressor; /* NULL until the first compressed record */
	struct bytes compressed;    /* the part of the last compressed record that is still to do */
	uint64_t compressed_offset; /* of that record */
	struct buffer inflated;	    /* decompressed records; the last may be incomplete */
	size_t inflated_used;	    /* how many bytes of them have been returned */
};

struct raw_reader {
	struct raw_header header;
	/* The first is the caller's input. The others are a directory's files, and are owned. */
	VEC(struct raw_part) parts;
	struct raw_part *current;
	bool lacks_tables; /* the file ends before its features */
};

bool raw_has_magic(struct bytes start)
{
	return start.size >= 8 &&
	       (!memcmp(start.data, RAW_MAGIC, 8) || !memcmp(start.data, RAW_MAGIC_SWAPPED, 8));
}

/* The header of a directory is in "data", and the records of its threads in "data.0" and so on. */
static struct error *open_directory(struct raw_reader *reader, const char *header_path)
{
	for (unsigned number = 0;; number++) {
		AUTO_FREE char *path = xasprintf("%s.%u", header_path, number);

		if (access(path, F_OK))
			return number ? NULL
				      : error_new("its samples are in files beside it, which are "
						  "missing: name the directory that perf wrote");
		struct input *input = xcalloc(1, sizeof(*input));

		vec_push(&reader->parts, (struct raw_part){ .input = input, .end = UINT64_MAX });
		TRY(input_open(input, path));
		input->name = header_path;
	}
}

static struct error *open_file(struct raw_reader *reader, struct input *input)
{
	struct raw_header *header = &reader->header;

	TRY(input_spool(input));
	TRY(raw_header_read_file(header, input->window, &reader->lacks_tables));
	input_skip(input, MIN(header->records_offset, input->window.size));
	if (header->data_size)
		reader->parts.items[0].end = header->data_offset + header->data_size;
	return raw_header_has(header, FEATURE_DIR_FORMAT) ? open_directory(reader, input->name)
							  : NULL;
}

static struct error *open_input(struct raw_reader *reader, struct input *input)
{
	reader->header.swap = input->window.data[0] != RAW_MAGIC[0];
	struct cursor start = cursor_of(input->window, reader->header.swap);

	cursor_skip(&start, strlen(RAW_MAGIC));
	uint64_t size = cursor_u64(&start);

	vec_push(&reader->parts, (struct raw_part){ .input = input, .end = UINT64_MAX });
	if (start.overrun)
		return error_new("truncated at byte %zu, inside its header", input->window.size);
	if (size == RAW_PIPE_HEADER_SIZE)
		input_skip(input, size);
	else if (size >= RAW_FILE_HEADER_SIZE && size <= 4 * KIB)
		TRY(open_file(reader, input));
	else
		return error_new(
			"damaged at byte 8: expected a header size of %d or %d, but found %lu",
			RAW_PIPE_HEADER_SIZE, RAW_FILE_HEADER_SIZE, size);
	reader->current = reader->parts.items;
	return NULL;
}

struct error *raw_reader_create(struct input *input, struct raw_reader **result)
{
	struct raw_reader *reader = xcalloc(1, sizeof(*reader));
	struct error *error = open_input(reader, input);

	if (error)
		raw_reader_destroy(reader);
	else
		*result = reader;
	return error;
}

void raw_reader_destroy(struct raw_reader *reader)
{
	if (!reader)
		return;
	vec_each(part, &reader->parts) {
		decompressor_destroy(part->decompressor);
		buffer_release(&part->inflated);
		if (part != reader->parts.items) {
			input_close(part->input);
			free(part->input);
		}
	}
	vec_release(&reader->parts);
	raw_header_release(&reader->header);
	free(reader);
}

struct raw_header *raw_reader_header(struct raw_reader *reader)
{
	return &reader->header;
}

bool raw_reader_is_directory(const struct raw_reader *reader)
{
	return reader->parts.count > 1;
}

/*
 * Reads the record at the start of `bytes`, and sets `size` to what it needs of them. The record is
 * whole only if they hold that much.
 */
static inline struct error *measure(struct raw_record *record, struct bytes bytes, bool swap,
				    size_t *size)
{
	*size = RAW_RECORD_HEADER_SIZE;
	if (UNLIKELY(bytes.size < *size))
		return NULL;
	*size = raw_record_init(record, bytes, swap);
	if (UNLIKELY(record->type >= RAW_TRACING_DATA)) {
		struct cursor body = raw_record_body(record);

		if (record->type == RAW_TRACING_DATA && *size >= RAW_RECORD_HEADER_SIZE)
			*size += cursor_u32(&body);
		if (record->type >= RAW_SIMPLEPERF && record->type < 2 * RAW_SIMPLEPERF)
			*size += (size_t)record->misc << 16;
		record->whole.size = MIN(*size, bytes.size);
	}
	if (UNLIKELY(*size < RAW_RECORD_HEADER_SIZE || !record->type || record->type > UINT16_MAX))
		return error_new(
			"damaged at byte %lu: expected a record, but found type %u and size %zu",
			record->offset, record->type, *size);
	if (UNLIKELY(*size > RAW_PAYLOAD_MAX))
		return error_new("at byte %lu: a record of %zu bytes is over the limit of %zu",
				 record->offset, *size, RAW_PAYLOAD_MAX);
	return NULL;
}

/* The next record out of the compressed ones read so far, if there is a whole one. */
static struct error *next_inflated(struct raw_part *part, bool swap, struct raw_record *record,
				   bool *found)
{
	struct buffer *inflated = &part->inflated;

	record->offset = part->compressed_offset;
	for (;;) {
		struct bytes left =
			bytes_of(buffer_room(inflated, 0) - inflated->size + part->inflated_used,
				 inflated->size - part->inflated_used);
		size_t size;

		TRY(measure(record, left, swap, &size));
		*found = size <= left.size;
		if (*found) {
			part->inflated_used += size;
			return NULL;
		}
		buffer_drop(inflated, part->inflated_used);
		part->inflated_used = 0;
		TRY(error_context(decompressor_run(part->decompressor, &part->compressed, 256 * KIB,
						   inflated),
				  "damaged at byte %lu", record->offset));
		if (inflated->size == left.size && !part->compressed.size)
			return NULL;
	}
}

static struct error *skip_hardware_trace(struct raw_part *part, enum read_status *status)
{
	while (part->unread && *status == READ_OK) {
		TRY(input_need(part->input, 1, status));
		size_t size = MIN(part->unread, part->input->window.size);

		input_skip(part->input, size);
		part->unread -= size;
	}
	return NULL;
}

static struct error *check_end(const struct raw_part *part)
{
	const struct input *input = part->input;

	if (input->offset >= part->end && !part->inflated.size)
		return NULL;
	if (input->offset < part->verified.end || input->window.size || part->unread ||
	    part->inflated.size || part->end != UINT64_MAX)
		return error_new("truncated: the record at byte %lu is incomplete", input->offset);
	return NULL;
}

/* If the record at the start of the window is a checksum, verifies the block that follows it. */
static NEVER_INLINE struct error *verify_block(struct raw_part *part, struct raw_record *record,
					       enum read_status *status)
{
	struct cursor body;
	bool is_checksum = raw_extra_kind(record, &body) == EXTRA_CHECKSUM;

	if (part->verified.end && is_checksum != (record->offset == part->verified.end))
		return error_new("damaged at byte %lu: a checksum record is %s", record->offset,
				 is_checksum ? "inside a block" : "missing");
	if (!is_checksum)
		return NULL;
	struct block_checksum expected = { .size = cursor_u32(&body) };

	expected.checksum = cursor_u32(&body);
	TRY(checksum_verify(&part->verified, part->input, record->whole.size, expected, status));
	record->whole.data = part->input->window.data;
	return NULL;
}

static inline struct error *next_plain(struct raw_part *part, bool swap, struct raw_record *record,
				       enum read_status *status)
{
	struct input *input = part->input;
	size_t size;

	*status = input->offset < part->end ? READ_OK : READ_END;
	if (UNLIKELY(part->unread))
		TRY(skip_hardware_trace(part, status));
	record->offset = input->offset;
	while (LIKELY(*status == READ_OK)) {
		TRY(measure(record, input->window, swap, &size));
		if (LIKELY(size <= input->window.size)) {
			if (UNLIKELY(record->type == RAW_EXTRA ||
				     record->offset == part->verified.end))
				TRY(verify_block(part, record, status));
			if (LIKELY(*status == READ_OK))
				input_skip(input, size);
			return NULL;
		}
		TRY(input_need(input, size, status));
	}
	return *status == READ_END ? check_end(part) : NULL;
}

/* Applies a record that the recording tool wrote, as opposed to the kernel. */
static struct error *take_tool_record(struct raw_reader *reader, const struct raw_record *record)
{
	struct raw_part *part = reader->current;
	struct cursor body = raw_record_body(record);

	if (record->type == RAW_AUXTRACE) {
		part->unread = cursor_u64(&body);
	} else if (record->type == RAW_COMPRESSED || record->type == RAW_COMPRESSED2) {
		part->compressed = record->type == RAW_COMPRESSED
					   ? cursor_rest(&body)
					   : cursor_bytes(&body, cursor_u64(&body));
		part->compressed_offset = record->offset;
		part->decompressor = part->decompressor ?: decompressor_create();
		if (body.overrun)
			return error_new(
				"damaged at byte %lu: a compressed record is shorter than the data that it states",
				record->offset);
	}
	return error_context(raw_header_take(&reader->header, record), "at byte %lu",
			     record->offset);
}

static inline struct error *next_in_part(struct raw_reader *reader, struct raw_record *record,
					 enum read_status *status)
{
	struct raw_part *part = reader->current;

	*status = READ_OK;
	record->is_inflated = false;
	if (part->decompressor)
		TRY(next_inflated(part, reader->header.swap, record, &record->is_inflated));
	if (!record->is_inflated)
		TRY(next_plain(part, reader->header.swap, record, status));
	record->is_in_place = !record->is_inflated && input_is_mapped(part->input);
	if (LIKELY(*status != READ_OK || record->type < RAW_ATTR))
		return NULL;
	if (record->is_inflated &&
	    (record->type == RAW_COMPRESSED || record->type == RAW_COMPRESSED2))
		return error_new("damaged at byte %lu: a compressed record holds another one",
				 record->offset);
	return take_tool_record(reader, record);
}

/* Turns to the file that is furthest behind, once the current one is well ahead of it. */
static bool choose_part(struct raw_reader *reader)
{
	struct raw_part *behind = NULL;

	vec_each(part, &reader->parts)
		if (!part->is_done && (!behind || part->time < behind->time))
			behind = part;
	if (behind &&
	    (reader->current->is_done || reader->current->time - behind->time > 10 * NS_PER_MS))
		reader->current = behind;
	return behind;
}

static struct error *check_tables(const struct raw_reader *reader)
{
	uint64_t offset = reader->parts.items[0].input->offset;

	if (!reader->lacks_tables)
		return NULL;
	if (reader->header.data_size)
		return error_new("truncated: the tables from byte %lu on are incomplete", offset);
	return error_new("its recorder did not finish: recovered up to byte %lu", offset);
}

struct error *raw_reader_next(struct raw_reader *reader, struct raw_record *record,
			      enum read_status *status)
{
	while (LIKELY(reader->parts.count == 1 && !reader->current->is_done) ||
	       choose_part(reader)) {
		struct error *error = next_in_part(reader, record, status);

		if (UNLIKELY(error) && reader->current != reader->parts.items)
			return error_context(error, "data.%td",
					     reader->current - reader->parts.items - 1);
		if (LIKELY(error || *status != READ_END))
			return error;
		reader->current->is_done = true;
	}
	*status = READ_END;
	return check_tables(reader);
}

struct bytes raw_reader_ahead(const struct raw_reader *reader, const struct raw_record *last)
{
	const struct raw_part *part = reader->current;
	const struct input *input = part->input;

	return bytes_of(last->whole.data + last->whole.size,
			last->is_inflated ? part->inflated.size - part->inflated_used
					  : MIN(input->window.size,
						part->end - MIN(input->offset, part->end)));
}

void raw_reader_advance(struct raw_reader *reader, const struct raw_record *last, size_t size,
			uint64_t time)
{
	reader->current->time = time;
	if (last->is_inflated)
		reader->current->inflated_used += size;
	else
		input_skip(reader->current->input, size);
}
