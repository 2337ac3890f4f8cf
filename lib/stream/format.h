/*
 * The sample stream, which pfx-stream(5) specifies. The layout of each record is written once, in
 * format.c, as a function that both the reader and the writer run.
 */
#pragma once

#include "base/cursor.h"
#include "io/checksum.h"
#include "machine/id_table.h"
#include "machine/item.h"

#define STREAM_MAGIC "PFXSTRM\n"

enum {
	STREAM_VERSION = 1,
	STREAM_HEADER_SIZE = 12, /* the magic and the version */

	/* Limits. A writer resets its tables well before the limits on definitions. */
	STREAM_RECORD_MAX = 16 << 20,
	STREAM_DEFINITIONS_MAX = 1 << 22,
	STREAM_DEFINITION_BYTES_MAX = 1 << 28,
	STREAM_HOSTS_MAX = 65535,
	STREAM_INLINES_MAX = 1024,
};

enum stream_type {
	STREAM_HOST = 1,
	STREAM_EVENT,
	/* These define the next id of their table. */
	STREAM_STRING,
	STREAM_THREAD,
	STREAM_MODULE,
	STREAM_SYMBOL,
	STREAM_SITE,
	STREAM_LOCATION,

	STREAM_SAMPLES,
	STREAM_SIDEBAND,
	STREAM_TEXT,
	STREAM_WATERMARK,
	STREAM_RESET,
	STREAM_END,
	STREAM_CHECKSUM,

	STREAM_PRIVATE = 32768,
	STREAM_TABLES = STREAM_LOCATION + 1,
};

/* NULL for a type that this version does not know. */
const char *stream_type_name(uint32_t type);

struct stream_record_head {
	uint32_t type, size; /* of what follows */
};

/* A whole STREAM_CHECKSUM record. The block of records that it covers follows it. */
struct stream_checksum {
	struct stream_record_head head;
	struct block_checksum block;
};

/* A STREAM_SAMPLES record is a run of these, each followed by its parts. */
struct stream_sample_head {
	uint32_t size; /* with the head and the parts */
	uint32_t thread, location;
	uint16_t event;
	int16_t cpu;
	uint64_t time, period;
} __attribute__((packed, may_alias));

/* The ids in a sample's head, on their way between a stream's and a catalog's. */
struct head_ids {
	uint32_t event, thread, location;
};

/* A part starts with 32 bits: its enum sample_part, and above that the size of what follows. */
enum { STREAM_PART_SHIFT = 8 };

/* An id in a part, at any alignment. */
typedef uint32_t stream_word __attribute__((aligned(1)));

/*
 * Translates the ids from index `at` on, for as long as the table knows them. Returns the index of
 * the first that it does not know, or `count`.
 */
static ALWAYS_INLINE size_t stream_translate_known(const u32_table *table,
						   const struct catalog *catalog,
						   const stream_word *from, stream_word *to,
						   size_t at, size_t count)
{
	const uint32_t *known = table->items;
	size_t end = id_table_end(table, catalog);

	for (; at < count && LIKELY(from[at] < end && known[from[at]]); at++)
		to[at] = known[from[at]];
	return at;
}

/* The table that the ids in one of PARTS_OF_IDS belong to. */
static inline enum stream_type stream_table_of(enum sample_part part)
{
	return part_is_in(part, PARTS_OF_LOCATIONS) ? STREAM_LOCATION
	       : part_is_in(part, PARTS_OF_STRINGS) ? STREAM_STRING
						    : STREAM_THREAD;
}

/* Runs a layout in one direction or the other. */
struct codec {
	struct buffer *out; /* NULL when reading */
	struct cursor in;
	/* Turns a catalog's id into the stream's, or the reverse. Never given 0. */
	uint32_t (*translate)(void *owner, enum stream_type table, uint32_t id);
	void *owner;
	bool is_invalid; /* a value that was read is out of range */
};

/* When reading, the strings of these are copies for the caller to free. */
void code_host(struct codec *codec, uint32_t *id, struct host *host);
void code_event(struct codec *codec, uint32_t *id, struct event *event);
void code_module(struct codec *codec, struct module *module);

void code_thread(struct codec *codec, struct thread *thread);
void code_symbol(struct codec *codec, struct symbol *symbol);
/* When reading, `inlines` has room for STREAM_INLINES_MAX. */
void code_site(struct codec *codec, struct site *site, struct inline_frame *inlines);
void code_location(struct codec *codec, struct location *location);
/* When reading, the sideband record points into the record. */
void code_sideband(struct codec *codec, struct sideband *sideband);
