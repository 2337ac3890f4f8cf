/* Decodes one sample record: finds its thread, and turns its addresses into locations. */
#pragma once

#include "machine/machine.h"
#include "raw/header.h"

struct sample_decoder;

/* The machine outlives the result. */
struct sample_decoder *sample_decoder_create(struct machine *machine);
void sample_decoder_destroy(struct sample_decoder *decoder);

/* Call this whenever the catalog's events have changed. */
void sample_decoder_learn_events(struct sample_decoder *decoder);

/*
 * The result lasts until the next call, and no longer than the record. It is NULL if the record is
 * too short for its event.
 */
struct sample *decode_sample(struct sample_decoder *decoder, uint32_t event_id,
			     const struct raw_record *record);

/*
 * A quicker way for a sample from order_peek_sample(). It gives NULL, and changes nothing, unless
 * the sample is a valid one of the host with a usual layout (raw/layout.h).
 */
struct sample *decode_usual_sample(struct sample_decoder *decoder, const struct raw_header *header,
				   struct bytes record);
