/*
 * Reads a sample stream into a machine, item by item. A block's checksum is verified before any of
 * its items is delivered.
 *
 * Definitions are kept as they came, and enter the catalog when a sample uses them. The catalog can
 * therefore be reset whenever it is full, whatever the stream's writer does.
 */
#pragma once

#include "io/input.h"
#include "machine/machine.h"
#include "stream/format.h"

struct stream_reader;

bool stream_has_magic(struct bytes start);

/* The input and the machine outlive the reader. */
struct stream_reader *stream_reader_create(struct input *input, struct machine *machine);
void stream_reader_destroy(struct stream_reader *reader);

MUST_CHECK struct error *stream_reader_next(struct stream_reader *reader, struct item *item);

struct stream_record {
	uint64_t offset;
	struct stream_record_head head;
	struct bytes body; /* empty for a record of samples */
	uint32_t id;	   /* that it defines, if it is the next entry of a table; otherwise 0 */
};

typedef void stream_observer(void *context, const struct stream_record *record);

/* From now on, each record is shown to the observer before it is interpreted. */
void stream_reader_observe(struct stream_reader *reader, stream_observer *observer, void *context);
