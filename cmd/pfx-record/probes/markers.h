/* SDT markers: places that a program's authors have marked for tracing, in ELF notes. */
#pragma once

#include "fields.h"

/*
 * Adds an event for each marker that matches the two globs. Where the binary's text is NULL, they
 * are looked for in the command or the attached processes, and in their libraries.
 */
MUST_CHECK struct error *markers_add_events(struct probe_request *request, struct word binary,
					    struct word provider, struct word name);

/* Visits each marker of the binaries and processes that "--list sdt" names, in perf's spelling. */
MUST_CHECK struct error *markers_list(const struct settings *settings, event_visitor *visit,
				      void *context);
