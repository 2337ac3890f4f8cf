/* One raw stream or file as it is written: its header, its compression and its checksums. */
#pragma once

#include "io/output.h"
#include "perf_file.h"

struct raw_output;

/*
 * `preamble` is from preamble_write(). With `is_perf_file`, the output is an empty, seekable file,
 * and gets perf's file format. The arguments outlive the result, which is set even if this fails.
 */
MUST_CHECK struct error *raw_output_create(const struct recording *recording, struct bytes preamble,
					   struct output *output, bool is_perf_file,
					   struct raw_output **result);
void raw_output_destroy(struct raw_output *raw);

MUST_CHECK struct error *raw_output_write(struct raw_output *raw, struct bytes records);

/* Makes all that has been written readable. Call it after a failure too. */
MUST_CHECK struct error *raw_output_commit(struct raw_output *raw);

/* Says that what has been written is whole, or that it no longer is. */
MUST_CHECK struct error *raw_output_mark(struct raw_output *raw, bool is_whole);

/* Ends the stream. Only a file has a use for `summary`. */
MUST_CHECK struct error *raw_output_end(struct raw_output *raw, const struct file_summary *summary);

/* How many bytes have been written. */
uint64_t raw_output_size(const struct raw_output *raw);
