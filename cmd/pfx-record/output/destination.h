/*
 * Where the recording goes. A file is first written under a temporary name, so that an existing one
 * is untouched until the recording has really started.
 */
#pragma once

#include "io/output.h"

struct destination {
	struct output output;
	char *path, *temporary; /* until it is committed */
};

/* `path` is NULL or "-" for standard output. Close it even if this fails. */
MUST_CHECK struct error *destination_open(struct destination *destination, const char *path);
/* Renames any earlier file to FILE.old, and puts the new one in its place. */
MUST_CHECK struct error *destination_commit(struct destination *destination);
/* Removes the temporary file if it was never committed. */
MUST_CHECK struct error *destination_close(struct destination *destination);
