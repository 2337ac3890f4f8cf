/*
 * Where a tool's items come from: a raw or a sample stream, a perf.data file or directory,
 * compressed or not. The first bytes tell which. The input and the machine are the tool's to use.
 */
#pragma once

#include "decode/decoder.h"
#include "stream/reader.h"

enum source_format { SOURCE_UNKNOWN, SOURCE_RAW, SOURCE_SAMPLES };

struct source;

/*
 * Reads nothing yet. A `path` of NULL or "-" is standard input. The result is to be closed even
 * if this fails.
 */
MUST_CHECK struct error *source_open(const char *path, struct report *report,
				     struct source **result);
void source_close(struct source *source);

/* For AUTO(). */
static inline void source_close_at(struct source **source)
{
	source_close(*source);
}

/*
 * Goes back to the start, with an empty machine, which frees nearly all of the source's memory. The
 * catalog counts as reset. Returns false, and changes nothing, unless the input is a regular file.
 */
bool source_rewind(struct source *source);

struct input *source_input(struct source *source);
struct machine *source_machine(struct source *source);

/* Call these two before reading. For the first, see decoder_trust_mappings(). */
void source_trust_mappings(struct source *source);
/* Saves work for a tool that never locates an address itself. */
void source_ignore_mappings(struct source *source);

/* Finds the format, unless too little has arrived to tell. source_next() does this by itself. */
MUST_CHECK struct error *source_identify(struct source *source);
enum source_format source_format(const struct source *source);

/* One of these two reads the input once its format is known. The other is NULL. */
struct decoder *source_decoder(const struct source *source);
struct stream_reader *source_stream_reader(const struct source *source);

/* Never blocks: after ITEM_IDLE, wait for the input. Nothing follows ITEM_END or an error. */
MUST_CHECK struct error *source_next(struct source *source, struct item *item);
