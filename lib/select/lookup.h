/*
 * Names for the places that a filter or a selection asks about. They come from the stream where it
 * has them, and otherwise from the binaries. What is looked up here is not written to the stream,
 * so that a later pfx-symbolize names everything by its own options.
 */
#pragma once

#include "resolve/resolver.h"

struct lookup;

/* The arguments must outlive the lookup. */
struct lookup *lookup_create(struct machine *machine, const struct search_options *options,
			     struct report *report);
void lookup_destroy(struct lookup *lookup);

/* The sample, or a copy in which its stack dump is unwound. That lasts until the next call. */
const struct sample *lookup_callers(struct lookup *lookup, const struct sample *sample);

/* A location's site, with what is `wanted` of it. It lasts until the next call. */
const struct site *lookup_site(struct lookup *lookup, const struct sample *sample,
			       uint32_t location, unsigned wanted);

/* The location of any address in the sample's process or kernel. */
uint32_t lookup_locate(struct lookup *lookup, const struct sample *sample, uint64_t address);

/* The bytes of the file that is mapped at an address, up to the mapping's end. False if unknown. */
bool lookup_code(struct lookup *lookup, const struct sample *sample, uint64_t address,
		 struct bytes *code);
