/*
 * Writes items as a sample stream. An entry of the catalog is defined when a sample first uses it,
 * so a sample that a stage drops leaves nothing behind.
 */
#pragma once

#include "io/output.h"
#include "stage/stage.h"
#include "stream/format.h"

struct stream_writer;

/* The output outlives the writer. */
struct stream_writer *stream_writer_create(struct output *output);
void stream_writer_destroy(struct stream_writer *writer);

/* The writer as the last stage of a chain, whose items all come from one catalog. */
struct stage stream_writer_stage(struct stream_writer *writer, const struct catalog *catalog);

/* For items that come from several catalogs. Their hosts and events are kept apart. */
MUST_CHECK struct error *stream_writer_put(struct stream_writer *writer,
					   const struct catalog *catalog, const struct item *item);

/* Frees what is kept about a catalog's ids. Its hosts and events keep their ids in the stream. */
void stream_writer_forget(struct stream_writer *writer, const struct catalog *catalog);

/*
 * These two are stream_writer_put() of a sample in two steps. The first defines what the sample
 * uses, and adds its bytes to `out`. They are valid while stream_writer_numbering() stays the same.
 */
MUST_CHECK struct error *stream_writer_encode(struct stream_writer *writer,
					      const struct catalog *catalog,
					      const struct sample *sample, struct buffer *out);
MUST_CHECK struct error *stream_writer_put_encoded(struct stream_writer *writer,
						   struct bytes sample);
uint64_t stream_writer_numbering(const struct stream_writer *writer);

/* The size of the definitions that have the present numbering. */
size_t stream_writer_defined(const struct stream_writer *writer);

/* Adds a record that is for one particular reader, and that all others skip. */
void stream_writer_put_private(struct stream_writer *writer, struct bytes body);

/* Ends the stream. `failure` says why it is incomplete, and is NULL if it is whole. */
MUST_CHECK struct error *stream_writer_end(struct stream_writer *writer, const char *failure);

/* Sets the number of definitions after which the writer resets the stream's tables. */
void stream_writer_limit_definitions(struct stream_writer *writer, size_t count);
