/*
 * Turns a raw stream into items, in the order of their times.
 *
 * It alternates between reading records into the order, up to the next mark that makes some of them
 * safe to release, and decoding those.
 */
#pragma once

#include "base/report.h"
#include "decode/order.h"
#include "decode/samples.h"
#include "raw/reader.h"

/* How much may wait to be put in order. Beyond that, the earlier half is released. */
#define ORDER_SIZE_MAX (1024 * MIB)
#define ORDER_SIZE_PER_CPU (32 * MIB) /* while the input has shown no round marker */
#define ORDER_RUNS_MAX ((size_t)1 << 19)

struct decoder {
	struct raw_reader reader;
	struct machine *machine;
	struct report *report;
	struct order order;

	uint64_t release_until; /* records up to this time may go */
	size_t release_down_to; /* and any, while more bytes than this wait */
	size_t release_runs;	/* or more runs */
	uint64_t next_round;	/* what the next round marker will release */
	uint64_t watermark;	/* the last one passed on */
	bool has_rounds, is_idle, is_at_end, awaits_end_mark;
	struct error *error; /* returned once everything before it has been delivered */

	unsigned described_revision;
	uint32_t next_definition; /* 1 for the host, then the events; 0 if none is due */

	struct sample_decoder samples;
	struct sideband sideband;
	struct buffer scratch;

	/* A sample that reads counters becomes one sample for each. */
	struct {
		struct sample original, current;
		size_t next, count;
		uint64_t id;
		struct map previous; /* value, plus one */
	} counters;

	struct map noticed; /* the types that a notice has been given for */
	uint64_t guest_samples;

	/* If set, is shown each record as it is read, and says whether it is to be decoded. */
	bool (*observe)(void *context, const struct raw_header *header,
			const struct raw_record *record);
	void *observer;
};

/* The arguments outlive the decoder, which must not move. Release it even on failure. */
MUST_CHECK struct error *decoder_init(struct decoder *decoder, struct input *input,
				      struct machine *machine, struct report *report);
void decoder_release(struct decoder *decoder);

MUST_CHECK struct error *decoder_next(struct decoder *decoder, struct item *item);

/* Whether it is in the middle of a record, so that the catalog must not be reset yet. */
static inline bool decoder_holds_ids(const struct decoder *decoder)
{
	return decoder->counters.next < decoder->counters.count;
}
