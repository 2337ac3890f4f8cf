/* What every output format is given: the options, the stream's catalog and the output. */
#pragma once

#include "machine/machine.h"
#include "options.h"
#include "tool/tool.h"

struct printer {
	const struct print_options *options;
	struct tool *tool;
	struct machine *machine;
	const struct catalog *catalog; /* the machine's */
	struct output output;

	bool has_noticed_missing_stage;
	uint64_t base_time;		      /* for --reltime and --deltatime */
	VEC(struct tracepoint *) tracepoints; /* by event, once parsed */
};

/* The output is not open yet. The arguments outlive the printer. */
void printer_init(struct printer *printer, const struct print_options *options, struct tool *tool,
		  struct machine *machine);
void printer_release(struct printer *printer);

/* Takes an item that is not a sample, after the format has. */
void printer_take(struct printer *printer, const struct item *item);

/* NULL unless the event is a tracepoint with a format. It lasts until its next ITEM_EVENT. */
const struct tracepoint *printer_tracepoint(struct printer *printer, uint32_t event);

/* A sample's time, after --reltime or --deltatime. To be called once for each line. */
static inline uint64_t printer_time(struct printer *printer, uint64_t time)
{
	if (LIKELY(!printer->options->relative_time && !printer->options->delta_time))
		return time;
	uint64_t base = printer->base_time ?: time;

	printer->base_time = printer->options->relative_time ? base : time;
	return time - base;
}

/* Tells the user, once, which stage or option would give the site flags that are `missing`. */
void printer_notice_missing_stage(struct printer *printer, unsigned missing);
/* Does so if the site lacks any of the `wanted` flags: SITE_NAMED or SITE_LINED. */
void printer_check_site(struct printer *printer, const struct site *site, unsigned wanted);

static inline bool printer_has_chain(const struct printer *printer, const struct sample *sample)
{
	return sample_shows_chain(sample, &printer->options->chains);
}

/* The locations of the call chain to print, innermost first. */
static inline struct ids printer_frames(struct printer *printer, const struct sample *sample)
{
	if (sample_awaits_unwinding(printer->catalog, sample))
		printer_notice_missing_stage(printer, SITE_NAMED);
	return sample_chain(sample, &printer->options->chains);
}

/* location_expand() with the printer's catalog and options. */
bool printer_expand(struct printer *printer, uint32_t location, frame_list *out);

/* A source file's path, or only its name without --full-source-path. */
const char *printer_file(const struct printer *printer, const char *path);
