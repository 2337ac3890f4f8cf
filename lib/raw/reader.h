/*
 * Reads the records of a recording in the order of the file: perf's file and pipe formats, and the
 * directories of `perf record --threads`. Compressed records are followed by those that they hold.
 */
#pragma once

#include "io/input.h"
#include "raw/header.h"

/* The most that a record may take, with a payload that lies outside its stated size. */
#define RAW_PAYLOAD_MAX (256 * MIB)

/* One file or pipe of records. */
struct raw_part {
	struct input *input;
	uint64_t end;	 /* of the records, or UINT64_MAX */
	uint64_t unread; /* hardware trace that is still to be passed over */
	uint64_t time;	 /* see raw_reader_reached() */
	bool is_done;

	struct decompressor *decompressor;
	struct bytes compressed; /* what is left of the last compressed record */
	uint64_t compressed_offset;
	struct buffer inflated;
	size_t inflated_used;
};

struct raw_reader {
	struct raw_header header;
	VEC(struct raw_part) parts;
	struct raw_part *current;
	bool lacks_tables; /* a file that ends before its features */
	bool is_in_place;  /* the last record stays where it is until the reader is released */
};

/* Whether these first bytes are perf's. */
bool raw_has_magic(struct bytes start);

/* The input has its first 16 bytes ready, and outlives the reader. Release it even on failure. */
MUST_CHECK struct error *raw_reader_init(struct raw_reader *reader, struct input *input);
void raw_reader_release(struct raw_reader *reader);

/* Records that describe the recording have been applied to the header when they are returned. */
MUST_CHECK struct error *raw_reader_next(struct raw_reader *reader, struct raw_record *record,
					 enum read_status *status);

/* What has arrived right after the last record, and lies next to it in memory. */
struct bytes raw_reader_ahead(const struct raw_reader *reader, const struct raw_record *last);

/* Passes over whole records of those, which must be the kernel's. */
void raw_reader_skip(struct raw_reader *reader, const struct raw_record *last, size_t size);

/* Tells the time of the last record, so that the files of a directory are read abreast. */
static inline void raw_reader_reached(struct raw_reader *reader, uint64_t time)
{
	reader->current->time = time;
}
