/* Addresses and call chains as text. Each location is spelled once, and copied from then on. */
#pragma once

#include "../common/printer.h"

struct text_places;

/* For one choice of fields. `requested` are those of them that -F asked for. */
struct text_places *text_places_create(struct printer *printer, field_set fields,
				       field_set requested);
void text_places_destroy(struct text_places *places);

/* Adds the sample's call chain or, without one, its instruction pointer. */
void text_places_add(struct text_places *places, const struct sample *sample, struct buffer *out);
