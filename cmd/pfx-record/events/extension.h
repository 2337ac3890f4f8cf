/*
 * Forms of event that are defined above the event language: probes, markers and BPF programs.
 * main() supplies them, so this directory needs to know nothing about them.
 */
#pragma once

#include "syntax.h"

struct event_extension {
	/*
	 * Is offered each event first. If the form is its own, it takes the form and its terms,
	 * adds the selectors and sets `is_found`. Otherwise the text is read again from the same
	 * place.
	 */
	struct error *(*parse)(struct event_text *in, bool *is_found);
	/* Visits the markers of the binaries and processes that "--list sdt" names. */
	struct error *(*list_markers)(const struct settings *settings, event_visitor *visit,
				      void *context);
	/* Frees what `parse` has attached to the selectors. */
	void (*release)(struct selectors *selectors);
};
