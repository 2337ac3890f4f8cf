/*
 * The formats that sum samples up. They share `summing_format` (summary.c), which adds the samples
 * to a profile, reads the baseline and cuts the stream into spans. A summary format only says what
 * it needs of the profile, and writes a finished one. folded.c is the shortest.
 */
#pragma once

#include "../common/escape.h"
#include "../common/printer.h"

/* A finished profile: of the whole input, or of one span of --every. */
struct summary {
	struct printer *printer; /* with the options, and the output to add to */
	struct profile *profile;
	struct sort_keys *keys;	   /* of its rows, for a format with TAKES_SORT */
	struct timeline *timeline; /* for a format with `has_timeline` */
	bool has_baseline;
	bool has_bad_baseline; /* `failure` is about that, and not about the input */
	bool shows_events;     /* there are several events, or -F asks for their names */
	bool is_first;	       /* nothing has been written to this output before */
	const char *failure;   /* why the input is incomplete, or NULL */
	uint64_t lost; /* the samples of any event that the input reported as lost in this time */
	uint64_t start, end; /* in the stream's time; both are 0 if the samples have no times */
	bool has_wall_clock;
	int64_t wall_offset; /* a time in the stream plus this is a time since 1970 */
};

/* The options that only some summaries have a use for. */
enum summary_features { TAKES_BASELINE = 1, TAKES_REVERSE = 2, TAKES_TITLE = 4, TAKES_SORT = 8 };

struct summary_format {
	unsigned features;	  /* a set of enum summary_features */
	bool is_document;	  /* a file can hold only one, so each span needs its own */
	bool has_rows;		  /* it needs the profile's rows, and not its stacks */
	bool has_timeline;	  /* it needs each sample, and of the profile only the frames */
	enum syntax syntax;	  /* of the cells of --sort */
	unsigned detail;	  /* a set of enum frame_detail; --sort adds to it */
	unsigned labels;	  /* a set of enum stack_labels, which -F can change */
	bool has_separate_labels; /* as in struct profile_options */
	bool lists_waits;	  /* as in struct profile_options, unless options choose the rows */
	bool counts_samples;	  /* its stacks need SUM_SAMPLES */
	bool reads_sources;	  /* it opens the files that its frames name */

	struct error *(*write)(const struct summary *summary);
};

extern const struct summary_format folded_summary, flamegraph_summary, pprof_summary,
	report_summary, csv_summary, tsv_summary, jsonl_summary, annotate_summary, firefox_summary;

/* Whether --every writes a file for each span, so that there is no single output to open. */
bool summary_has_file_per_span(const struct summary_options *options, const char *output_path);

/*
 * Whether the caller must leave the output closed. That is so with a file for each span, and for a
 * file that may yet turn out to be one of the sources that the format reads.
 */
bool summary_opens_output(const struct summary_options *options, const char *output_path);
