/*
 * Reads the records of a recording in the order of the file: perf's file and pipe formats, and the
 * directories of `perf record --threads`. A compressed record is followed by those that it holds.
 */
#pragma once

#include "io/input.h"
#include "raw/header.h"

struct raw_reader;

/* Whether these first bytes are perf's. */
bool raw_has_magic(struct bytes start);

/* The input has its first 16 bytes ready, and outlives the result. */
MUST_CHECK struct error *raw_reader_create(struct input *input, struct raw_reader **result);
void raw_reader_destroy(struct raw_reader *reader);

/* The header belongs to the reader, and stays at this address. */
struct raw_header *raw_reader_header(struct raw_reader *reader);

/* Whether the records come from several files, whose round markers say nothing of each other. */
bool raw_reader_is_directory(const struct raw_reader *reader);

/* Records that describe the recording have been applied to the header when they are returned. */
MUST_CHECK struct error *raw_reader_next(struct raw_reader *reader, struct raw_record *record,
					 enum read_status *status);

/* The bytes that have arrived after the last record, and that follow it in memory. */
struct bytes raw_reader_ahead(const struct raw_reader *reader, const struct raw_record *last);

/*
 * Skips `size` of those bytes, which must be whole records of the kernel's. `time` is that of the
 * last record read or skipped; it keeps the files of a directory in step.
 */
void raw_reader_advance(struct raw_reader *reader, const struct raw_record *last, size_t size,
			uint64_t time);
