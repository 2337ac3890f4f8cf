/*
 * SDT markers: the places that a program's authors have marked for tracing, in notes of its binary.
 */
#pragma once

#include "../events/syntax.h"

/*
 * Adds an event for each marker that matches the two globs. Where the binary's text is NULL, they
 * are looked for in the command or the attached processes, and in their libraries.
 */
MUST_CHECK struct error *markers_add_events(struct event_text *in, struct word binary,
					    struct word provider, struct word name);

/* Visits each marker of a binary once, in perf's spelling. */
MUST_CHECK struct error *markers_visit(const char *binary, event_visitor *visit, void *context);

/* Adds a path, which is owned, for each file that a process has mapped as code. */
MUST_CHECK struct error *markers_add_mapped_files(pid_t pid, string_vec *paths);
