/*
 * A tool's result: a buffer that goes to standard output or to a file, compressed if asked.
 *
 * Writers add to `buffer` directly, and call output_drain() between records. A reader that has gone
 * away is an ERROR_DONE, provided that the tool ignores SIGPIPE.
 */
#pragma once

#include "io/compress.h"
#include "io/lender.h"

enum output_flags {
	OUTPUT_BINARY = 1,   /* refuse a terminal */
	OUTPUT_PRIVATE = 2,  /* a file gets mode 0600, as does an empty one on standard output */
	OUTPUT_COMPRESS = 4, /* as one zstd frame */
};

struct output {
	struct buffer buffer;
	int fd;
	const char *name; /* for messages */
	bool is_terminal, is_file, is_pipe;
	bool failed; /* an error was returned, and everything since is discarded */
	struct compressor *compressor;
	struct buffer compressed;
	struct lender lender;
};

/* A `path` of NULL or "-" is standard output. The output is closed even if this fails. */
MUST_CHECK struct error *output_open(struct output *output, const char *path, unsigned flags);
/* The same for a descriptor that is open already, which the output takes over. */
void output_adopt(struct output *output, int fd, const char *name);
/* Flushes and closes, and fails if any of the data could not be written. */
MUST_CHECK struct error *output_close(struct output *output);

MUST_CHECK struct error *output_flush(struct output *output);

/* Flushes, and then writes these bytes without copying them. */
MUST_CHECK struct error *output_flush_with(struct output *output, struct bytes bytes);

/*
 * Flushes once there is enough for a cheap write, and while it is still in the CPU's cache.
 */
MUST_CHECK static inline struct error *output_drain(struct output *output)
{
	return UNLIKELY(output->buffer.size >= 128 * KIB) ? output_flush(output) : NULL;
}

/* Renames a file to PATH.old, which it replaces. Does nothing if there is no such file. */
MUST_CHECK struct error *output_keep_old(const char *path);

/* Whether a path names standard input or output. */
bool is_standard_stream(const char *path);
