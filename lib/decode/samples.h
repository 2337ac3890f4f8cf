/* From a sample's addresses to its locations. */
#pragma once

#include "event/tracepoint.h"
#include "machine/machine.h"
#include "raw/layout.h"

struct sample_decoder {
	struct machine *machine;
	struct raw_sample raw;
	uint64_t misc;
	struct buffer scratch;
	u32_vec locations[LOCATION_PARTS];
	u64_vec addresses;
	VEC(struct tracepoint *) code_formats; /* by event, for those whose payloads hold code */
};

void sample_decoder_release(struct sample_decoder *decoder);

/* To be called when the catalog's events have changed. */
void sample_decoder_learn_events(struct sample_decoder *decoder);

/* The result lasts until the next call, or the record does. NULL if the record is too short. */
struct sample *decode_sample(struct sample_decoder *decoder, uint32_t event_id,
			     const struct raw_record *record);
