#include "printer.h"

void printer_init(struct printer *printer, const struct print_options *options, struct tool *tool,
		  struct machine *machine)
{
	*printer = (struct printer){ .options = options,
				     .tool = tool,
				     .machine = machine,
				     .catalog = &machine->catalog,
				     .output.fd = -1 };
}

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
		report_notice(&printer->tool->report,
			      "the stream has no symbols: put pfx-symbolize%s before pfx-fmt",
			      missing & SITE_LINED ? " --srcline" : "");
	else
		report_notice(&printer->tool->report,
			      "the stream has no source lines: give pfx-symbolize --srcline");
}

void printer_check_site(struct printer *printer, const struct site *site, unsigned wanted)
{
	if (site->module && (wanted & ~site->flags))
		printer_notice_missing_stage(printer, wanted & ~site->flags);
}

bool printer_expand(struct printer *printer, uint32_t location, frame_list *out)
{
	return location_expand(printer->catalog, location, &printer->options->chains, out);
}

const char *printer_file(const struct printer *printer, const char *path)
{
	return printer->options->full_paths ? path : basename(path);
}
