/* The frames of a call chain, with inlined functions spelled out and the user's options applied. */
#pragma once

#include "machine/catalog.h"

struct chain_options {
	bool is_hidden;		    /* only a sample's own location counts */
	uint32_t max_frames;	    /* inlined functions do not count */
	string_vec stop_symbols;    /* a chain ends with one of these functions */
	string_vec skipped_symbols; /* globs for the functions to leave out */
	bool unknown_as_address;    /* a frame without a name is called [0xOFFSET] */
};

/* One of the functions at a location. It lasts until the next addition to the catalog. */
struct frame {
	const struct location *location;
	const struct site *site;
	const char *name; /* NULL if unknown */
	struct source_line line;
	bool is_inlined;
};

typedef VEC(struct frame) frame_list;

/* The function that holds the address, with the line that the instruction came from. */
struct frame location_frame(const struct catalog *catalog, uint32_t location);

/*
 * Replaces `out` with the frames of a location: the inlined functions from the innermost on, and
 * last the function that holds the address. Returns true if the call chain ends with them.
 */
bool location_expand(const struct catalog *catalog, uint32_t location,
		     const struct chain_options *options, frame_list *out);

/* Whether a name equals one of the globs, as `operator[]` may, or matches one. */
bool name_matches(const string_vec *globs, const char *name);

static inline bool sample_shows_chain(const struct sample *sample,
				      const struct chain_options *options)
{
	return sample_has(sample, PART_FRAMES) && !options->is_hidden;
}

/* The locations of a sample's call chain, innermost first. */
static inline struct ids sample_chain(const struct sample *sample,
				      const struct chain_options *options)
{
	struct ids chain = sample_ids(sample, PART_FRAMES);

	chain.count = MIN(chain.count, options->max_frames);
	return chain;
}

/* Whether the sample has a stack dump that no stage has turned into frames. */
static inline bool sample_awaits_unwinding(const struct catalog *catalog,
					   const struct sample *sample)
{
	struct ids chain = sample_ids(sample, PART_FRAMES);

	return UNLIKELY(sample_has(sample, PART_STACK)) &&
	       (!chain.count ||
		!(catalog_site_of(catalog, chain.items[chain.count - 1])->flags & SITE_UNWOUND));
}
