/* Addresses and call chains as text. Each location is spelled once, and copied from then on. */
#pragma once

#include "../cache.h"
#include "../printer.h"

/* For one choice of fields. */
struct text_places {
	struct printer *printer;
	field_set fields;
	unsigned needs; /* the site flags whose absence is worth a notice */
	struct cache alone, in_chains;
	frame_list frames;
};

void text_places_init(struct text_places *places, struct printer *printer, field_set fields,
		      field_set requested);
void text_places_release(struct text_places *places);
void text_places_clear(struct text_places *places);

/* Adds the sample's call chain or, without one, its instruction pointer. */
void text_places_add(struct text_places *places, const struct sample *sample, struct buffer *out);
