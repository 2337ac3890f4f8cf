/*
 * The header and tables that make a raw stream a file in perf's format:
 *
 *	header | event descriptions | attributes | preamble | records | feature table | build ids
 *
 * The preamble and the records are the same stream as in a pipe, and pfx reads only that. perf
 * passes over the preamble, but its tables point into it for the ids and the features.
 *
 * The feature table has to follow the last record. It is written again after each addition, so
 * that the file of a killed recorder opens in any reader. The functions that write leave the reason
 * for a failure in errno, and do not move the file's position.
 */
#pragma once

#include "../kernel/recording.h"

struct perf_file;

/* `preamble` is in blocks, as it will be written. What goes before it is added to `out`. */
struct perf_file *perf_file_create(const struct recording *recording, struct bytes preamble, int fd,
				   struct buffer *out);
void perf_file_destroy(struct perf_file *file);

/* Says in the header that there is no feature table, as records are about to overwrite it. */
bool perf_file_drop_table(struct perf_file *file);

/* What is known only once a file has all its samples. */
struct file_summary {
	struct bytes build_ids;		    /* rows from raw_add_build_id() */
	uint64_t first_sample, last_sample; /* their times; 0 without any */
};

/* Writes the table and the header for records that end at this offset. `summary` may be NULL. */
bool perf_file_write_table(struct perf_file *file, uint64_t end,
			   const struct file_summary *summary);
