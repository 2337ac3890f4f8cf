/*
 * A tool's input, as a window of unread bytes: a mapped file, or what a pipe has delivered, after
 * any zstd decompression. Reading never blocks, so that a tool can pass on what it has before it
 * waits, and can watch several inputs at once.
 */
#pragma once

#include <sys/stat.h>

#include "io/compress.h"

enum read_status {
	READ_OK,
	READ_IDLE, /* nothing more yet: wait for `fd` */
	READ_END,
};

struct input {
	struct bytes window;
	uint64_t offset; /* of the window's start, after decompression */
	const char *name;
	int fd;
	struct stat status;

	struct bytes mapping; /* all of a regular file */
	size_t start;	      /* where the input begins in it */
	struct pager *pager;  /* for the mapping, or NULL */
	struct buffer buffer; /* holds the window, unless the mapping does */
	bool at_end;	      /* the descriptor has nothing more to give */
	struct error *damage; /* that ended the input early, for input_check() */

	struct decompressor *decompressor;
	struct bytes compressed;	 /* what has been read, but not yet decompressed */
	struct buffer compressed_buffer; /* holds that, unless the mapping does */
};

/* A `path` of NULL or "-" is standard input. Close the input even if this fails. */
MUST_CHECK struct error *input_open(struct input *input, const char *path);
/* Opens a second input at the start of a regular file. False for any other, but close it too. */
bool input_open_again(const struct input *input, struct input *again);
void input_close(struct input *input);

/* Whether the input is a regular file that has shown no damage so far. */
static inline bool input_can_rewind(const struct input *input)
{
	return input->mapping.data && !input->damage;
}

/* Puts such an input back as it was when it was opened, which ends any decompression. */
void input_rewind(struct input *input);

MUST_CHECK struct error *input_fill(struct input *input, size_t size, enum read_status *status);

/*
 * Brings `size` bytes into the window, which may move. After READ_END the window holds whatever
 * was left.
 */
MUST_CHECK static inline struct error *input_need(struct input *input, size_t size,
						  enum read_status *status)
{
	*status = READ_OK;
	return LIKELY(input->window.size >= size) ? NULL : input_fill(input, size, status);
}

/* Passes over bytes that are in the window. They stay in place until the next input_need(). */
static inline void input_skip(struct input *input, size_t size)
{
	input->window.data += size;
	input->window.size -= size;
	input->offset += size;
	PREFETCH_AFTER(input->window.data);
}

/* Blocks until there is more to read. */
void input_wait(const struct input *input);

/* The window starts with zstd data. From now on, it shows the decompressed bytes instead. */
void input_decompress(struct input *input);

/* Whether the window holds all that is left, and stays in place until the input is closed. */
static inline bool input_is_mapped(const struct input *input)
{
	return input->mapping.data && !input->decompressor;
}

/* Makes the input mapped, by copying the rest of it to a private temporary file. This blocks. */
MUST_CHECK struct error *input_spool(struct input *input);

/*
 * Has the pages of a mapping follow the window (see pager.h), and returns the share of the file
 * that has been read: from 0 to 1, or -1 for a pipe.
 */
double input_progress(struct input *input);

/*
 * To be called at the end. It fails if the input ended early because it was damaged, or if the file
 * has shrunk since it was mapped. The bytes that such a file has lost read as zeros.
 */
MUST_CHECK struct error *input_check(struct input *input);
