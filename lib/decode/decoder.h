/*
 * Turns a raw stream into items, in the order of their times.
 *
 * It alternates between two steps. It reads records into the sorter (order.h) until a round marker
 * or a watermark shows that the earliest of them are due, and then it decodes those.
 */
#pragma once

#include "base/report.h"
#include "io/input.h"
#include "machine/machine.h"
#include "raw/header.h"

struct decoder;

/* The input has its first 16 bytes ready. The arguments outlive the result. */
MUST_CHECK struct error *decoder_create(struct input *input, struct machine *machine,
					struct report *report, struct decoder **result);
void decoder_destroy(struct decoder *decoder);

/* An error is returned only after everything that was read before it has been delivered. */
MUST_CHECK struct error *decoder_next(struct decoder *decoder, struct item *item);

/* What the recording has said about itself so far. */
const struct raw_header *decoder_header(const struct decoder *decoder);

/* Sees each record as it is read, before sorting, and returns whether it is to be decoded. */
typedef bool raw_observer(void *context, const struct raw_header *header,
			  const struct raw_record *record);
void decoder_observe(struct decoder *decoder, raw_observer *observe, void *context);

/* Keeps the mappings of perf's recordings after lost records, as perf does. Call it first. */
void decoder_trust_mappings(struct decoder *decoder);

/* Whether it is in the middle of a record, so that the catalog must not be reset yet. */
bool decoder_holds_ids(const struct decoder *decoder);
