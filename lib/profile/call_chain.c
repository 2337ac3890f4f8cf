#include "profile/call_chain.h"

#include <fnmatch.h>

#include "base/symbol_name.h"

struct frame location_frame(const struct catalog *catalog, uint32_t location)
{
	const struct site *site = catalog_site_of(catalog, location);

	return (struct frame){ .location = catalog_location(catalog, location),
			       .site = site,
			       .name = site_name(catalog, site),
			       .line = site_innermost_line(catalog, site) };
}

bool name_matches(const string_vec *globs, const char *name)
{
	vec_each(glob, globs)
		if (symbol_name_matches(*glob, name) || !fnmatch(*glob, name, 0))
			return true;
	return false;
}

static bool is_stop(const struct chain_options *options, const char *name)
{
	vec_each(stop, &options->stop_symbols)
		if (symbol_name_matches(*stop, name))
			return true;
	return false;
}

bool location_expand(const struct catalog *catalog, uint32_t location,
		     const struct chain_options *options, frame_list *out)
{
	const struct frame holder = location_frame(catalog, location);

	out->count = 0;
	for (size_t i = 0; i <= holder.site->inline_count; i++) {
		struct frame frame = holder;

		frame.is_inlined = i < holder.site->inline_count;
		frame.line = holder.site->line;
		if (frame.is_inlined) {
			const struct inline_frame *inlined = site_inline(catalog, holder.site, i);

			frame.name = inlined->name ? catalog_string(catalog, inlined->name) : NULL;
			frame.line = inlined->line;
		}
		if (!name_matches(&options->skipped_symbols, frame.name ?: "[unknown]"))
			vec_push(out, frame);
		if (frame.name && is_stop(options, frame.name))
			return true;
	}
	return false;
}
