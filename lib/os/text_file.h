/*
 * Text files that a user names, however an editor or a shell saved them. A byte order mark selects
 * UTF-8, UTF-16 or UTF-32. Text without one is taken as it is, since a name need not be UTF-8.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf" /* in UTF-8 */

/* Whether the text starts with the byte order mark of UTF-16 or UTF-32. */
bool text_is_wide(struct bytes start);

/* Converts a whole file's text to UTF-8 without the mark. Returns false if it is malformed. */
bool text_to_utf8(struct buffer *text);

/* Reads a whole file into an empty buffer, and converts it. */
MUST_CHECK struct error *text_file_read(const char *path, struct buffer *text);
