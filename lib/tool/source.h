/*
 * Where a tool's items come from: a raw or a sample stream, a perf.data file or directory,
 * compressed or not. The first bytes tell which. The input and the machine are the tool's to use.
 */
#pragma once

#include "decode/decoder.h"
#include "stream/reader.h"

enum source_format { SOURCE_UNKNOWN, SOURCE_RAW, SOURCE_SAMPLES };

struct source {
	struct input input;
	struct machine machine;
	struct report *report;
	char *directory_file;	  /* DIRECTORY/data, if a directory was named */
	bool has_announced_reset; /* the last item was ITEM_RESET */

	enum source_format format;
	union {
		struct decoder *decoder;
		struct stream_reader *reader;
	};

	bool trusts_mappings;	      /* see decoder_trust_mappings() */
	bool has_no_use_for_mappings; /* a tool sets this if it never locates an address */
	struct losses {
		uint64_t records, samples, throttles;
	} losses;
};

/*
 * Reads nothing yet. A `path` of NULL or "-" is standard input. The source must not move, and is
 * to be closed even if this fails.
 */
MUST_CHECK struct error *source_open(struct source *source, const char *path,
				     struct report *report);
void source_close(struct source *source);

/* Sets `format`, unless too little has arrived to tell. source_next() does this by itself. */
MUST_CHECK struct error *source_identify(struct source *source);

/* Never blocks: after ITEM_IDLE, wait for the input. Nothing follows ITEM_END or an error. */
MUST_CHECK struct error *source_next(struct source *source, struct item *item);
