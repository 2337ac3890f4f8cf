/*
 * Finds code that a program has copied into anonymous memory at the code's own address, as is done
 * to put it on huge pages. The kernel reports only the anonymous mapping, which hides the file's.
 *
 * Generated code can lie at such an address too. So the file's mapping is restored only where the
 * process's memory is read-only and equal to the file. That can be checked only while it lives.
 */
#pragma once

#include "raw/writer.h"

struct copied_code;

/* `layout` is that of the records to be made, and outlives the result. */
struct copied_code *copied_code_create(const struct event *layout);
void copied_code_destroy(struct copied_code *copies);

/* Takes any mapping of code, and keeps it if it may be a copy. */
void copied_code_note_mapping(struct copied_code *copies, const struct raw_mapping *mapping,
			      const char *path, uint64_t time);

/* Checks the mappings that were kept, and adds a record of the file's mapping for each copy. */
void copied_code_collect(struct copied_code *copies, struct buffer *out);
