/*
 * What an output format is. It takes the items of a stream, and adds its output to the printer's
 * buffer, which is written out between items. Formats that sum samples up are built on top of this
 * one: see summaries/summary.h.
 */
#pragma once

#include "printer.h"

struct format {
	bool prints_text_items; /* otherwise what a filter printed goes to standard error */

	/* Sets `*state`, which is passed to the others. It is destroyed even if this fails. */
	struct error *(*create)(struct printer *printer, void **state);
	void (*destroy)(void *state);
	struct error *(*sample)(void *state, const struct sample *sample);

	/* These two are optional. `other` takes every item but samples, text and ITEM_END. */
	struct error *(*other)(void *state, const struct item *item);
	/* After damaged input, `failure` is the error's message. Otherwise it is NULL. */
	struct error *(*finish)(void *state, const char *failure);
};

extern const struct format text_format, csv_format, tsv_format, jsonl_format, script_format,
	starter_format, summing_format;
