/* What keeps a tool's output from destroying a file that the pipeline reads. */
#pragma once

#include <poll.h>

#include "base/report.h"
#include "base/vec.h"

/* All that a tool reads. A zeroed one is empty. */
struct read_set {
	string_vec paths;	  /* copies; "-" is standard input */
	VEC(struct pollfd) pipes; /* the open inputs that come from another program */
	bool is_incomplete;	  /* the tool will read text files that it cannot name yet */
};

void read_set_release(struct read_set *set);

/* The path may be a directory that perf wrote. It need not exist. */
void read_set_add_path(struct read_set *set, const char *path);
void read_set_add_pipe(struct read_set *set, int fd);

/* Fails if `output` is a file of the set. */
MUST_CHECK struct error *read_set_refuse(const struct read_set *set, const char *output);

/*
 * To be called before `output` is opened. It first does as read_set_refuse() does.
 *
 * The files that an earlier stage reads are not known, and neither are the binaries that will be
 * needed. So if the output is an existing ELF file, it is renamed to OUTPUT.old, with a notice. If
 * an input is a pipe, or the set is incomplete, so is any other file that is not an earlier result
 * of pfx. That waits until a pipe delivers something, by which time the earlier stage has opened
 * its input.
 */
MUST_CHECK struct error *read_set_protect(const struct read_set *set, const char *output,
					  struct report *report);
