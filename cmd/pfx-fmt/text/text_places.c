#include "text_places.h"

#include "../common/cache.h"
#include "../common/values.h"

struct text_places {
	struct printer *printer;
	field_set fields;
	unsigned needs;		       /* the site flags whose absence is worth a notice */
	struct cache alone, in_chains; /* by location */
	frame_list frames;
};

struct text_places *text_places_create(struct printer *printer, field_set fields,
				       field_set requested)
{
	struct text_places *places = xcalloc(1, sizeof(*places));

	*places = (struct text_places){
		.printer = printer,
		.fields = fields,
		.needs = (fields & F(SYM) ? SITE_NAMED : 0) |
			 (requested & F(SRCLINE) ? SITE_LINED : 0),
		.alone.catalog = printer->catalog,
		.in_chains.catalog = printer->catalog,
	};
	return places;
}

void text_places_destroy(struct text_places *places)
{
	cache_release(&places->alone);
	cache_release(&places->in_chains);
	vec_release(&places->frames);
	free(places);
}

static void add_frame(const struct text_places *places, const struct frame *frame,
		      struct buffer *out)
{
	struct printer *printer = places->printer;
	const struct module *module = site_module(printer->catalog, frame->site);
	const char *next_line = printer->options->one_line ? " " : "\n  ";
	size_t start = out->size;

	printer_check_site(printer, frame->site, places->needs);
	text_add_hex(out, frame->location->address, 16);
	if (places->fields & F(SYM)) {
		buffer_add_char(out, ' ');
		add_symbol(out, printer, frame, places->fields);
	}
	if ((places->fields & F(DSO)) && !frame->is_inlined)
		add_module(out, printer, frame->site, places->fields);
	text_escape_from(out, start);
	if ((places->fields & F(BUILD_ID)) && module && module_build_id(module)->size &&
	    !frame->is_inlined)
		buffer_printf(out, " <%s>", build_id_text(module_build_id(module)).hex);
	if ((places->fields & F(SRCLINE)) && module && (frame->site->flags & SITE_LINED)) {
		buffer_add_string(out, next_line);
		start = out->size;
		add_source_line(out, printer, frame);
		text_escape_from(out, start);
	} else if (module && (places->needs & SITE_LINED)) {
		buffer_printf(out, "%s[unknown]", next_line);
	}
	if (frame->is_inlined)
		buffer_add_string(out, " (inlined)");
}

static void add_margin(const struct print_options *options, bool is_first, struct buffer *out)
{
	buffer_fill(out, ' ', options->indent);
	if (options->arrows && !is_first)
		buffer_add_string(out, " <-");
}

/* The first line's margin is left out, since it depends on the place in the chain. */
static NEVER_INLINE const struct piece *spell_in_chain(struct text_places *places,
						       uint32_t location)
{
	const struct print_options *options = places->printer->options;
	struct buffer *out = cache_begin(&places->in_chains);
	bool ends_chain = printer_expand(places->printer, location, &places->frames);

	vec_each(frame, &places->frames) {
		if (frame != places->frames.items)
			add_margin(options, false, out);
		buffer_add_char(out, options->one_line ? ' ' : '\t');
		add_frame(places, frame, out);
		if (!options->one_line)
			buffer_add_char(out, '\n');
	}
	return cache_end(&places->in_chains, location, ends_chain);
}

static NEVER_INLINE const struct piece *spell_alone(struct text_places *places, uint32_t location)
{
	struct buffer *out = cache_begin(&places->alone);
	struct frame frame = location_frame(places->printer->catalog, location);

	buffer_add_char(out, ' ');
	add_frame(places, &frame, out);
	return cache_end(&places->alone, location, false);
}

static NEVER_INLINE void add_chain(struct text_places *places, struct ids frames,
				   struct buffer *out)
{
	const struct print_options *options = places->printer->options;
	bool has_margin = options->indent || options->arrows;

	if (!options->one_line)
		buffer_add_char(out, '\n');
	for (size_t i = 0, start = out->size; i < frames.count; i++) {
		if (LIKELY(!has_margin))
			i = cache_copy_known(&places->in_chains, frames, i, out);
		if (i == frames.count)
			break;
		const struct piece *piece = cache_find(&places->in_chains, frames.items[i])
						    ?: spell_in_chain(places, frames.items[i]);

		if (UNLIKELY(has_margin) && piece->size)
			add_margin(options, out->size == start, out);
		cache_copy(&places->in_chains, piece, out);
		if (UNLIKELY(piece->ends_chain))
			break;
	}
}

ALWAYS_INLINE void text_places_add(struct text_places *places, const struct sample *sample,
				   struct buffer *out)
{
	if (printer_has_chain(places->printer, sample))
		add_chain(places, printer_frames(places->printer, sample), out);
	else
		cache_copy(&places->alone,
			   cache_find(&places->alone, sample->location)
				   ?: spell_alone(places, sample->location),
			   out);
}
