/*
 * Writes items as a sample stream. A thing is defined when a sample first uses it, so what a stage
 * drops leaves nothing behind.
 */
#pragma once

#include "io/output.h"
#include "stream/format.h"

/* The stream's ids for the entries of one catalog; 0 for those not yet defined. */
struct stream_origin {
	const struct catalog *catalog;
	u32_vec ids[STREAM_TABLES];
};

struct stream_writer {
	struct output *output;
	VEC(struct stream_origin) origins;
	struct map origin_numbers; /* by catalog: an index there, plus one */
	size_t origin;		   /* of the item being written */

	uint32_t counts[STREAM_TABLES];
	size_t definitions, definition_bytes; /* since the last reset */
	size_t definitions_limit;
	/* A record waits here while those that it needs are written. */
	struct buffer scratch[STREAM_TABLES + 1];

	/*
	 * Samples and sideband records wait in a queue, and go out after the definitions that they
	 * use. Their locations have ids already, but are not looked at until then.
	 */
	struct buffer queue;
	size_t batch; /* where the queue's last record starts, plus one, if it is a batch */
	VEC(struct queued_location {
		uint32_t origin;
		uint32_t id;
	}) locations;

	/*
	 * While this is set nothing is written, so the stage may still change the sites of samples
	 * that it has put. It clears it before any item but a sample, a sideband record or a
	 * watermark.
	 */
	bool is_holding;
};

/* The output outlives the writer. */
void stream_writer_init(struct stream_writer *writer, struct output *output);
void stream_writer_release(struct stream_writer *writer);

/* Items may come from several catalogs, whose hosts and events are then kept apart. */
MUST_CHECK struct error *stream_writer_put(struct stream_writer *writer,
					   const struct catalog *catalog, const struct item *item);

/* Adds a record that is for one particular reader, and that all others skip. */
void stream_writer_put_private(struct stream_writer *writer, struct bytes body);

/* Writes out all that has been put. The catalogs can then be released. */
MUST_CHECK struct error *stream_writer_flush(struct stream_writer *writer);

/* Ends the stream. `failure` says why it is incomplete, and is NULL if it is whole. */
MUST_CHECK struct error *stream_writer_end(struct stream_writer *writer, const char *failure);
