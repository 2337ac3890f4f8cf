/* What the command line asks pfx-fmt to write. */
#pragma once

#include "fields.h"
#include "profile/profile.h"

enum sideband_choice {
	SHOW_TASKS,
	SHOW_MAPS,
	SHOW_SWITCHES,
	SHOW_LOSSES,
	SHOW_NAMESPACES,
	SHOW_CGROUPS,
	SHOW_CHOICES,
};

struct summary_options {
	const struct summary_format *format; /* NULL if samples are printed one by one */
	struct weight_choice weight;
	field_words sort;
	struct row_options rows; /* for --callers and --callees; its `detail` is not set here */
	const char *baseline;	 /* a path */
	uint64_t span;		 /* of --every, in nanoseconds; 0 for a single summary */
	bool is_reversed;
	const char *title;
};

struct print_options {
	field_words fields;
	bool nanoseconds, relative_time, delta_time;
	struct chain_options chains;
	bool full_paths;

	/* For text. */
	bool header, shows[SHOW_CHOICES];
	bool one_line, arrows;
	uint32_t indent;

	/* For tables and reports. */
	bool no_column_names;

	struct summary_options summary;

	const char *script, *starter_language;
	string_vec script_arguments;
};
