/*
 * Where the recording goes. A file is first written under a temporary name, so that an existing one
 * is untouched until the recording has really started.
 */
#pragma once

#include "../events/settings.h"
#include "base/report.h"
#include "io/output.h"

struct destination;

/* The arguments outlive the destination, which must be closed even if this fails. */
MUST_CHECK struct error *destination_open(const struct settings *settings, struct report *report,
					  struct destination **result);
/* Removes the temporary file if it was never committed. Accepts NULL. */
MUST_CHECK struct error *destination_close(struct destination *destination);

struct output *destination_output(struct destination *destination);

/* Whether it is a file of the recorder's own making, and not a pipe or a redirection. */
bool destination_is_own_file(const struct destination *destination);

/* Renames any earlier file to FILE.old, and puts the new one in its place. */
MUST_CHECK struct error *destination_commit(struct destination *destination);

/*
 * The file is whole. If its name is to have a timestamp, closes and renames it, and removes the
 * oldest such file beyond --switch-max-files.
 */
MUST_CHECK struct error *destination_end_file(struct destination *destination);
/* After that, makes the output a new and empty file. */
MUST_CHECK struct error *destination_start_file(struct destination *destination);
