/* --dump: a line for each record of either stream, in the order of the input. */
#pragma once

#include "raw/header.h"
#include "stream/reader.h"

void dump_raw_record(const struct raw_header *header, const struct raw_record *record,
		     struct buffer *scratch, struct buffer *out);

/* To be called before the reader takes the record. */
void dump_stream_record(const struct stream_record *record, struct buffer *out);
/* One sample of a batch. */
void dump_sample(const struct catalog *catalog, const struct sample *sample, struct buffer *out);
