/* Running another program. No shell is involved, so the words are passed as they are. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/* The program gets `ours` as its descriptor `theirs`. */
struct passed_descriptor {
	int ours, theirs;
};

/*
 * `words` ends in NULL, and its first word is searched for in PATH. The signals that pfx ignores
 * get their default actions back in the program.
 */
MUST_CHECK struct error *spawn(const char *const *words, const struct passed_descriptor *passed,
			       size_t count, pid_t *pid);

/* Its status, as waitpid() gives it. */
int spawn_wait(pid_t pid);

/*
 * Runs it to its end, and adds its standard output to `out`. An error if it does not exit with 0.
 */
MUST_CHECK struct error *run_for_output(const char *const *words, struct buffer *out);
