#include "raw/writer.h"

#include "io/checksum.h"

static void pad(struct buffer *out, size_t start)
{
	buffer_fill(out, 0, -(out->size - start) % 8);
}

void raw_add_pipe_header(struct buffer *out)
{
	buffer_add_string(out, RAW_MAGIC);
	buffer_add_u64(out, RAW_PIPE_HEADER_SIZE);
}

size_t raw_begin(struct buffer *out, uint32_t type, uint16_t misc)
{
	buffer_add(out, &(struct perf_event_header){ .type = type, .misc = misc },
		   RAW_RECORD_HEADER_SIZE);
	return out->size - RAW_RECORD_HEADER_SIZE;
}

size_t raw_begin_feature(struct buffer *out, enum raw_feature feature)
{
	size_t start = raw_begin(out, RAW_FEATURE, 0);

	buffer_add_u64(out, feature);
	return start;
}

size_t raw_begin_extra(struct buffer *out, enum extra_kind kind)
{
	size_t start = raw_begin(out, RAW_EXTRA, 0);

	buffer_add_u32(out, RAW_EXTRA_MAGIC);
	buffer_add_u32(out, kind);
	return start;
}

static void set_size(struct buffer *out, size_t start)
{
	uint16_t size = out->size - start;

	memcpy(out->data + start + offsetof(struct perf_event_header, size), &size, sizeof(size));
}

bool raw_end(struct buffer *out, size_t start)
{
	/* perf 7 warns about a RAW_EXTRA record that is smaller than its old EVENT_TYPE record. */
	enum { EXTRA_SIZE_MIN = 80 };

	if (load_u32(out->data + start) == RAW_EXTRA && out->size - start < EXTRA_SIZE_MIN)
		buffer_fill(out, 0, EXTRA_SIZE_MIN - (out->size - start));
	pad(out, start);
	if (out->size - start > RAW_RECORD_MAX) {
		out->size = start;
		return false;
	}
	set_size(out, start);
	return true;
}

void raw_add_name(struct buffer *out, size_t start, const char *name)
{
	buffer_add(out, name, strlen(name) + 1);
	pad(out, start);
}

void raw_add_string(struct buffer *out, const char *text)
{
	buffer_add_u32(out, ALIGN_UP(strlen(text) + 1, 8));
	raw_add_name(out, out->size, text);
}

void raw_set_build_id(uint8_t *record, const struct build_id *id)
{
	uint8_t *field = record + RAW_RECORD_HEADER_SIZE + offsetof(struct raw_mapping, major);
	uint32_t size = MIN(id->size, BUILD_ID_PERF_MAX);
	struct perf_event_header header;

	memcpy(&header, record, sizeof(header));
	header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
	memcpy(record, &header, sizeof(header));
	memcpy(field, &size, sizeof(size));
	memcpy(field + sizeof(size), id->bytes, BUILD_ID_PERF_MAX);
}

struct build_id raw_get_build_id(const uint8_t *record)
{
	const uint8_t *field =
		record + RAW_RECORD_HEADER_SIZE + offsetof(struct raw_mapping, major);
	struct perf_event_header header;

	memcpy(&header, record, sizeof(header));
	if (!(header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID))
		return (struct build_id){};
	return build_id_of(bytes_of(field + sizeof(uint32_t), MIN(*field, BUILD_ID_PERF_MAX)));
}

void raw_add_build_id(struct buffer *out, const struct build_id *id, const char *path,
		      bool is_kernel)
{
	unsigned mode = is_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
	size_t start = raw_begin(out, RAW_BUILD_ID, mode | RAW_MISC_BUILD_ID_SIZE);

	buffer_add_u32(out, -1); /* the host, and not a guest */
	buffer_add(out, id->bytes, BUILD_ID_PERF_MAX);
	buffer_add_u32(out, MIN(id->size, BUILD_ID_PERF_MAX));
	raw_add_name(out, start, path);
	raw_end(out, start);
}

bool raw_add_attr(struct buffer *out, const struct event *event, const uint64_t *ids, size_t count)
{
	size_t start = raw_begin(out, RAW_ATTR, 0);

	buffer_add(out, event->attr_words, event->attr.size);
	buffer_add(out, ids, count * sizeof(*ids));
	return raw_end(out, start);
}

void raw_add_tracing_data(struct buffer *out, struct bytes block)
{
	size_t start = raw_begin(out, RAW_TRACING_DATA, 0);

	buffer_add_u32(out, ALIGN_UP(block.size, 8));
	raw_end(out, start);
	buffer_add_bytes(out, block);
	pad(out, start);
}

struct bytes raw_take_block(struct buffer *out, struct cursor *records, uint32_t *checksum)
{
	/* A reader holds a whole block before it uses any of it. */
	enum { BLOCK_SIZE = 512 * KIB };
	size_t size = cursor_left(records) <= BLOCK_SIZE ? cursor_left(records) : 0;

	while (size < MIN(cursor_left(records), BLOCK_SIZE)) {
		struct perf_event_header header;

		memcpy(&header, records->at + size, sizeof(header));
		if (header.type == RAW_TRACING_DATA)
			size += load_u32(records->at + size + sizeof(header));
		size += header.size;
	}
	struct bytes block = cursor_bytes(records, size);
	struct block_checksum described = checksum_block(checksum, block);
	size_t start = raw_begin_extra(out, EXTRA_CHECKSUM);

	buffer_add(out, &described, sizeof(described));
	raw_end(out, start);
	return block;
}

void raw_add_compressed(struct buffer *out, struct compressor *compressor, struct bytes records)
{
	AUTO(buffer_release) struct buffer packed = {};

	for (struct cursor in = cursor_of(records, false); cursor_left(&in);) {
		packed.size = 0;
		compressor_add(compressor,
			       cursor_bytes(&in, MIN(cursor_left(&in), RAW_COMPRESSED_INPUT)),
			       false, &packed);
		/* Padding would be taken for compressed data, so these records have none. */
		for (struct cursor rest = cursor_of(buffer_bytes(&packed), false);
		     cursor_left(&rest);) {
			size_t start = raw_begin(out, RAW_COMPRESSED, 0);
			size_t size =
				MIN(cursor_left(&rest), RAW_RECORD_MAX - RAW_RECORD_HEADER_SIZE);

			buffer_add_bytes(out, cursor_bytes(&rest, size));
			set_size(out, start);
		}
	}
}
