/* Whole files. These functions leave the reason for a failure in errno. */
#pragma once

#include <glob.h>
#include <sys/types.h>

#include "base/buffer.h"

/*
 * Opens a regular file for reading, or returns -1. This is for paths that come from a recording:
 * a FIFO, a device or a directory is never opened, since that alone can block or act.
 */
int file_open_regular(const char *path);

/* Adds what is left of a descriptor, or all of a file, to `out`. */
bool file_read_rest(int fd, struct buffer *out);
bool file_read(const char *path, struct buffer *out);

/*
 * The text of a small file, as in /proc and /sys, without its last newline. NULL on failure. The
 * path is made by printf.
 */
char *file_read_text(const char *format, ...) PRINTF(1);

/* The paths that match a pattern, which is made by printf, in order. A zeroed list is empty. */
void file_glob(glob_t *paths, const char *format, ...) PRINTF(2);

/* The program that a shell would run for a name, for the caller to free. NULL if there is none. */
char *find_program(const char *name);

/* A file in memory that holds these bytes, or -1. It is closed on exec. */
int file_in_memory(const char *name, struct bytes contents);

/* Writes all of `bytes`, however many calls that takes. */
bool file_write_all(int fd, struct bytes bytes);

/*
 * Gives a pipe room for PIPE_SIZE bytes, so that its ends wake each other less often. It does
 * nothing to other files, or where the system's limits forbid it.
 */
enum { PIPE_SIZE = MIB };
void enlarge_pipe(int fd);

/*
 * Opens an unusable descriptor in place of each of 0, 1 and 2 that is closed, so that a file which
 * is opened later is not mistaken for a standard stream.
 */
void reserve_standard_descriptors(void);

/* Raises the soft limit on open files to the hard limit. Child processes inherit that. */
void raise_descriptor_limit(void);
