/*
 * Reads a sample stream into a machine, item by item.
 *
 * Definitions are kept as they came, and enter the catalog when a sample uses them. The catalog is
 * therefore free to be reset whenever it is full, whatever the stream's writer does.
 */
#pragma once

#include "io/input.h"
#include "machine/machine.h"
#include "stream/format.h"

struct stream_table {
	VEC(struct bytes) definitions; /* by the stream's id, less one */
	u32_vec ids;		       /* the catalog's id for each, or 0 */
};

struct stream_reader {
	struct input *input;
	struct machine *machine;
	struct stream_table tables[STREAM_TABLES];
	struct arena definitions;
	size_t definition_count;
	size_t batch_left;
	bool is_invalid; /* the record being read refers to something undefined or damaged */
	bool is_between; /* one stream has ended, and another may follow */
	uint32_t first_host, first_event; /* how many the streams before this one had */

	struct sample sample;
	u32_vec locations[LOCATION_PARTS];
	struct sideband sideband;

	/* If set, is shown each record before it is taken. A batch comes without its samples. */
	void (*observe)(void *context, uint64_t offset, struct stream_record_head head,
			struct bytes body);
	void *observer;
};

bool stream_has_magic(struct bytes start);

/* The input and the machine outlive the reader. */
void stream_reader_init(struct stream_reader *reader, struct input *input, struct machine *machine);
void stream_reader_release(struct stream_reader *reader);

MUST_CHECK struct error *stream_reader_next(struct stream_reader *reader, struct item *item);

/* To be called when the machine has been reset. */
void stream_reader_forget_ids(struct stream_reader *reader);
