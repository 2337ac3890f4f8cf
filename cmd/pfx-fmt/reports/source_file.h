/*
 * A source file that a recording names. Only regular files are read, since the path is untrusted.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct source_file {
	struct buffer text;
	VEC(struct bytes) lines; /* without their ends; line 1 is first */
	uint64_t modified;	 /* on the wall clock */
};

/* The file starts zeroed, and is to be released even if this fails. */
MUST_CHECK struct error *source_file_read(struct source_file *file, const char *path);
void source_file_release(struct source_file *file);

/* Adds a line that exists, with its tabs as spaces and other control characters escaped. */
void source_file_add_line(const struct source_file *file, size_t number, struct buffer *out);
