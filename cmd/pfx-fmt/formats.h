/* The formats that --format names, and the choice among them. */
#pragma once

#include "common/format.h"

struct named_format {
	const char *name;
	const char *suffixes[3]; /* of -o, that choose it when there is no --format */
	unsigned output_flags;
	/* A table has both, and is a summary if any option for summaries is given. */
	const struct format *samples;
	const struct summary_format *summary;
};

/* An option_parser that sets a `const struct named_format *`. */
struct error *formats_parse(void *named, const char *name);

/*
 * Settles what to write, and sets the summary's format if it is a summary. `named` is NULL without
 * --format. It is an error if an option means nothing to that format.
 */
MUST_CHECK struct error *formats_choose(const struct named_format *named, const char *output_path,
					struct print_options *options, const struct format **format,
					unsigned *output_flags);
