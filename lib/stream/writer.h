/*
 * Writes items as a sample stream. A thing is defined when a sample first uses it, so what a stage
 * drops leaves nothing behind.
 */
#pragma once

#include "base/output.h"
#include "stream/format.h"

/* The stream's ids for the entries of one catalog; 0 for those not yet defined. */
struct stream_origin {
	const struct catalog *catalog;
	u32_vec ids[STREAM_TABLES];
};

struct stream_writer {
	struct output *output;
	VEC(struct stream_origin) origins;
	struct stream_origin *origin; /* of the item being written */

	uint32_t counts[STREAM_TABLES];
	size_t definitions, definition_bytes; /* since the last reset */
	size_t definitions_limit;
	struct buffer batch;
	struct buffer
		scratch[STREAM_TABLES + 1]; /* a record can wait while those it needs are written */
};

/* The output outlives the writer. */
void stream_writer_init(struct stream_writer *writer, struct output *output);
void stream_writer_release(struct stream_writer *writer);

/* Items may come from several catalogs, whose hosts and events are then kept apart. */
MUST_CHECK struct error *stream_writer_put(struct stream_writer *writer,
					   const struct catalog *catalog, const struct item *item);

/* Ends the stream. `failure` says why it is incomplete, and is NULL if it is whole. */
void stream_writer_end(struct stream_writer *writer, const char *failure);
