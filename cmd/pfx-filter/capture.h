/*
 * Catches what filters write to standard output, so that it travels in the stream instead of
 * corrupting it. stdio is caught in memory, at its exact place among the samples. Descriptor 1
 * leads to a file in memory, which costs a system call to look at.
 */
#pragma once

#include <stdio.h>
#include <stdio_ext.h>

#include "base/buffer.h"
#include "base/error.h"

struct capture {
	FILE *stream;	       /* what `stdout` now points to */
	FILE *original;	       /* what it pointed to before */
	struct buffer printed; /* guarded by the stream's lock */
	struct buffer taken;   /* what capture_take() last returned */
	int file;	       /* the file in memory that descriptor 1 leads to */
	off_t position;	       /* how much of that file has been taken */
	uint64_t samples;      /* so far, which decides when the file is looked at */
	bool has_stopped;
};

/*
 * There is one standard output, and so one capture, which lasts as long as the process: std::cout
 * or a filter's thread may hold on to its stream. The tool's own output has its own descriptor.
 */
MUST_CHECK struct error *capture_start(struct capture **capture);
/* From then on, standard output goes to standard error. */
void capture_stop(struct capture *capture);

/* What has been written since the last call. It lasts until the next. */
struct bytes capture_take(struct capture *capture, bool from_file_too);

/* The same after a sample, when looking must be cheap. */
static inline struct bytes capture_take_after_sample(struct capture *capture)
{
	enum { FIRST = 64, THEN_EVERY = 256 };
	/* Most filters never use the descriptor. Once one has, it is looked at every time. */
	bool is_file_due = capture->position || ++capture->samples < FIRST ||
			   capture->samples % THEN_EVERY == 0;

	return is_file_due || capture->printed.size || __fpending(capture->stream)
		       ? capture_take(capture, is_file_due)
		       : bytes_of(NULL, 0);
}
