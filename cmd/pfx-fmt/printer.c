#include "printer.h"

#include <fnmatch.h>

void printer_release(struct printer *printer)
{
	vec_each(tracepoint, &printer->tracepoints)
		tracepoint_destroy(*tracepoint);
	vec_release(&printer->tracepoints);
}

void printer_take(struct printer *printer, const struct item *item)
{
	if (item->kind != ITEM_EVENT)
		return;
	struct tracepoint **slot = vec_slot(&printer->tracepoints, item->id);

	tracepoint_destroy(TAKE(*slot));
}

const struct tracepoint *printer_tracepoint(struct printer *printer, uint32_t event)
{
	struct tracepoint **slot = vec_slot(&printer->tracepoints, event);

	if (!*slot)
		*slot = catalog_parse_tracepoint(printer->catalog,
						 catalog_event(printer->catalog, event));
	return *slot;
}

void printer_notice_missing_stage(struct printer *printer, unsigned missing)
{
	if (printer->has_noticed_missing_stage)
		return;
	printer->has_noticed_missing_stage = true;
	if (missing & SITE_NAMED)
		report_notice(printer->report,
			      "the stream has no symbols: put pfx-symbolize%s before pfx-fmt",
			      missing & SITE_LINED ? " --srcline" : "");
	else
		report_notice(printer->report,
			      "the stream has no source lines: give pfx-symbolize --srcline");
}

void printer_check_site(struct printer *printer, const struct site *site, unsigned wanted)
{
	if (site->module && (wanted & ~site->flags))
		printer_notice_missing_stage(printer, wanted & ~site->flags);
}

struct frame printer_frame(struct printer *printer, uint32_t location)
{
	const struct catalog *catalog = printer->catalog;
	const struct site *site = catalog_site_of(catalog, location);

	return (struct frame){ catalog_location(catalog, location), site, site_name(catalog, site),
			       site_innermost_line(catalog, site) };
}

static bool is_skipped(const struct printer *printer, const char *name)
{
	vec_each(glob, &printer->options->skipped_symbols)
		if (!strcmp(*glob, name) || !fnmatch(*glob, name, 0))
			return true;
	return false;
}

static bool is_stop(const struct printer *printer, const char *name)
{
	vec_each(stop, &printer->options->stop_symbols)
		if (!strcmp(*stop, name))
			return true;
	return false;
}

bool printer_expand(struct printer *printer, uint32_t location, frame_list *out)
{
	const struct frame holder = printer_frame(printer, location);

	out->count = 0;
	for (size_t i = 0; i <= holder.site->inline_count; i++) {
		struct frame frame = holder;

		frame.is_inlined = i < holder.site->inline_count;
		frame.line = holder.site->line;
		if (frame.is_inlined) {
			const struct inline_frame *inlined =
				site_inline(printer->catalog, holder.site, i);

			frame.name = inlined->name ? catalog_string(printer->catalog, inlined->name)
						   : NULL;
			frame.line = inlined->line;
		}
		if (!is_skipped(printer, frame.name ?: "[unknown]"))
			vec_push(out, frame);
		if (frame.name && is_stop(printer, frame.name))
			return true;
	}
	return false;
}

char *printer_unknown_name(const struct printer *printer, const struct frame *frame)
{
	if (!printer->options->unknown_as_address)
		return xstrdup("[unknown]");
	return xasprintf("[%#lx]",
			 frame->site->module ? frame->site->offset : frame->location->address);
}

const char *printer_file(const struct printer *printer, uint32_t file)
{
	const char *path = catalog_string(printer->catalog, file);

	return printer->options->full_paths ? path : basename(path);
}
