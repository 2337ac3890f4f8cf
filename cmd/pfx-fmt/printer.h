/* What an output format is, and what all of them are given. */
#pragma once

#include "base/report.h"
#include "fields.h"
#include "io/output.h"
#include "machine/machine.h"

enum sideband_choice {
	SHOW_TASKS,
	SHOW_MAPS,
	SHOW_SWITCHES,
	SHOW_LOSSES,
	SHOW_NAMESPACES,
	SHOW_CGROUPS,
	SHOW_CHOICES,
};

struct print_options {
	field_words fields;
	bool nanoseconds, relative_time, delta_time;
	bool hides_chains, full_paths;
	uint32_t max_stack;
	string_vec stop_symbols, skipped_symbols; /* the strings are owned */

	bool header, shows[SHOW_CHOICES];
	bool one_line, arrows, unknown_as_address;
	uint32_t indent;

	bool no_column_names;

	const char *script, *starter_language;
	string_vec script_arguments;
};

struct printer {
	const struct print_options *options;
	struct machine *machine;
	const struct catalog *catalog;
	struct report *report;
	struct output output;

	bool has_noticed_missing_stage;
	uint64_t base_time;		      /* for --reltime and --deltatime */
	VEC(struct tracepoint *) tracepoints; /* by event, once parsed */
};

/*
 * A format keeps its state in `size` zeroed bytes, which start with a pointer to the printer. It
 * adds its output to the printer's buffer, which is written out between items.
 */
struct format {
	const char *name;
	size_t size;
	unsigned output_flags;
	bool prints_text_items; /* otherwise what a filter printed goes to standard error */

	/* Only `sample` is required. */
	struct error *(*start)(void *state);
	struct error *(*sample)(void *state, const struct sample *sample);
	struct error *(*other)(void *state, const struct item *item);
	/* Is called after damaged input too, with the error's message. */
	struct error *(*finish)(void *state, const char *failure);
	void (*release)(void *state);
};

extern const struct format text_format, csv_format, tsv_format, jsonl_format, folded_format,
	flamegraph_format, pprof_format, script_format, starter_format;

void printer_release(struct printer *printer);

/* Takes an item that is not a sample, after the format has. */
void printer_take(struct printer *printer, const struct item *item);

/*
 * NULL unless the event is a tracepoint with a format. It lasts until the event's next ITEM_EVENT.
 */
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

/* Says once which stage is missing, if the site was never given what is `wanted`: SITE_NAMED... */
void printer_check_site(struct printer *printer, const struct site *site, unsigned wanted);
void printer_notice_missing_stage(struct printer *printer, unsigned missing);

/* The call chain to print: at most --max-stack frames. */
static inline struct ids printer_frames(struct printer *printer, const struct sample *sample)
{
	struct ids frames = sample_ids(sample, PART_FRAMES);

	if (UNLIKELY(sample_has(sample, PART_STACK)) &&
	    (!frames.count ||
	     !(catalog_site_of(printer->catalog, frames.items[frames.count - 1])->flags &
	       SITE_UNWOUND)))
		printer_notice_missing_stage(printer, SITE_NAMED);
	frames.count = MIN(frames.count, printer->options->max_stack);
	return frames;
}

static inline bool printer_has_chain(const struct printer *printer, const struct sample *sample)
{
	return sample_has(sample, PART_FRAMES) && !printer->options->hides_chains;
}

/* One of the functions at a location: an inlined one, or last the one that holds the address. */
struct frame {
	const struct location *location;
	const struct site *site;
	const char *name; /* NULL if unknown */
	struct source_line line;
	bool is_inlined;
};

typedef VEC(struct frame) frame_list;

/* The function that holds the address, with the innermost line. */
struct frame printer_frame(struct printer *printer, uint32_t location);

/*
 * Replaces `out` with a location's frames, innermost first, after --skip-symbols and --stop-bt.
 * Returns true if the call chain ends with them.
 */
bool printer_expand(struct printer *printer, uint32_t location, frame_list *out);

/* What stands for a frame without a name, for the caller to free. */
char *printer_unknown_name(const struct printer *printer, const struct frame *frame);

/* A source file's path, or only its name without --full-source-path. */
const char *printer_file(const struct printer *printer, uint32_t file);
