/*
 * Writes perf's pipe format into a buffer. A record is begun, filled through buffer.h and ended:
 *
 *	size_t start = raw_begin(out, PERF_RECORD_COMM, 0);
 *	buffer_add_u32(out, pid); ...
 *	raw_end(out, start);
 */
#pragma once

#include "base/build_id.h"
#include "event/event.h"
#include "io/compress.h"
#include "raw/format.h"

/* How much raw_add_compressed() compresses at a time. perf sizes its buffer by this. */
#define RAW_COMPRESSED_INPUT (512 * KIB)

void raw_add_pipe_header(struct buffer *out);

size_t raw_begin(struct buffer *out, uint32_t type, uint16_t misc);
size_t raw_begin_feature(struct buffer *out, enum raw_feature feature);
size_t raw_begin_extra(struct buffer *out, enum extra_kind kind);
/* Pads the record with zeros. If it has grown too large, removes it and returns false. */
bool raw_end(struct buffer *out, size_t start);

/* A name in the record that began at `start`: with a NUL, and padded to 8 bytes. */
void raw_add_name(struct buffer *out, size_t start, const char *name);
/* A string in a feature. */
void raw_add_string(struct buffer *out, const char *text);

/* What follows the header of a PERF_RECORD_MMAP2, up to its name. */
struct raw_mapping {
	int32_t pid, tid;
	uint64_t address, size, offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	uint32_t protection, flags;
};

/* Gives such a record a build id, which takes the place of its device and inode. */
void raw_set_build_id(uint8_t *record, const struct build_id *id);
/* Its build id, which is empty if it has none. */
struct build_id raw_get_build_id(const uint8_t *record);

/* A row of perf's table of build ids. */
void raw_add_build_id(struct buffer *out, const struct build_id *id, const char *path,
		      bool is_kernel);

/* False if there are more ids than a record holds. */
bool raw_add_attr(struct buffer *out, const struct event *event, const uint64_t *ids, size_t count);
void raw_add_tracing_data(struct buffer *out, struct bytes block);

/*
 * Takes a block of whole records off the front of `records`, and returns it. The record with its
 * checksum is added to `out`, to be written just before it. `*checksum` is that of earlier blocks.
 */
struct bytes raw_take_block(struct buffer *out, struct cursor *records, uint32_t *checksum);

void raw_add_compressed(struct buffer *out, struct compressor *compressor, struct bytes records);
