/*
 * A tool's messages on standard error. Every message starts with the tool's name, and control
 * characters but newlines and tabs are escaped, since messages quote names from recordings.
 */
#pragma once

#include "base/error.h"

struct report {
	const char *tool;
	bool quiet;	      /* -q: no notices and no progress */
	bool has_later_stage; /* a stream is piped on, and its last reader reports its losses */
	bool progress_shown;  /* the cursor is at the end of a progress line */
};

/* Something that the user should know, though the work goes on. */
void report_notice(struct report *report, const char *format, ...) PRINTF(2);

/* Whether a notice would block, as on a full pipe or a terminal that Ctrl-S has stopped. */
bool report_would_block(void);

/* Rewrites one line in place, if standard error is a terminal. The next message erases it. */
void report_progress(struct report *report, const char *format, ...) PRINTF(2);
void report_progress_end(struct report *report);

/* Prints and destroys the error, if there is one. Returns the exit status that goes with it. */
int report_error(struct report *report, struct error *error);
