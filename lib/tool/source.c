#include "tool/source.h"

#include <ctype.h>
#include <unistd.h>

#include "io/output.h"
#include "machine/losses.h"
#include "raw/reader.h"

struct source {
	struct input input;
	struct machine machine;
	struct report *report;
	char *directory_file;	  /* DIRECTORY/data, if a directory was named */
	bool has_announced_reset; /* the last item was ITEM_RESET */

	enum source_format format;
	struct decoder *decoder;
	struct stream_reader *reader;

	bool trusts_mappings, ignores_mappings;
	struct losses losses;
};

struct error *source_open(const char *path, struct report *report, struct source **result)
{
	struct source *source = *result = xcalloc(1, sizeof(*source));
	struct stat status;

	source->report = report;
	machine_init(&source->machine);
	if (!is_standard_stream(path) && !stat(path, &status) && S_ISDIR(status.st_mode))
		source->directory_file = xasprintf("%s/data", path);
	struct error *error = input_open(&source->input, source->directory_file ?: path);

	if (error && source->directory_file)
		return error_context(error, "%s is a directory, but not one that perf wrote", path);
	if (!error && isatty(source->input.fd))
		return error_usage("no input: name a recording, or pipe one in (see --help)");
	return error;
}

static void stop_reading(struct source *source)
{
	decoder_destroy(TAKE(source->decoder));
	stream_reader_destroy(TAKE(source->reader));
	machine_release(&source->machine);
}

void source_close(struct source *source)
{
	if (!source)
		return;
	stop_reading(source);
	input_close(&source->input);
	free(source->directory_file);
	free(source);
}

bool source_rewind(struct source *source)
{
	uint64_t generation = source->machine.catalog.generation;

	if (!input_can_rewind(&source->input))
		return false;
	stop_reading(source);
	input_rewind(&source->input);
	machine_init(&source->machine);
	source->machine.catalog.generation = generation + CATALOG_GENERATION_STEP;
	source->format = SOURCE_UNKNOWN;
	source->has_announced_reset = false;
	source->losses = (struct losses){};
	return true;
}

struct input *source_input(struct source *source)
{
	return &source->input;
}

struct machine *source_machine(struct source *source)
{
	return &source->machine;
}

void source_trust_mappings(struct source *source)
{
	source->trusts_mappings = true;
}

void source_ignore_mappings(struct source *source)
{
	source->ignores_mappings = true;
}

enum source_format source_format(const struct source *source)
{
	return source->format;
}

struct decoder *source_decoder(const struct source *source)
{
	return source->decoder;
}

struct stream_reader *source_stream_reader(const struct source *source)
{
	return source->reader;
}

static bool is_text(struct bytes start)
{
	for (size_t i = 0; i < start.size; i++)
		if (start.data[i] < ' ' && !isspace(start.data[i]) && start.data[i] != '\033')
			return false;
	return true;
}

static struct error *refuse(struct bytes start, bool was_compressed)
{
	static const struct {
		const char *magic, *description;
	} kinds[] = {
		{ "\177ELF", "an ELF file: record it with pfx-record first" },
		{ "\037\213", "compressed with gzip: pipe it through zcat" },
		{ "\3757zXZ", "compressed with xz: pipe it through xzcat" },
		{ "BZh", "compressed with bzip2: pipe it through bzcat" },
		{ "PK\003\004", "a zip archive: unpack it" },
		{ "\050\265\057\375", "compressed with zstd twice: pipe it through zstdcat" },
		{ "PERFFILE", "from a perf older than 3.0, which pfx does not read" },
		{ "\027\010Dtracing", "a recording by trace-cmd, which pfx does not read" },
		{ "\377\376", "UTF-16 text: a Windows shell's > does that to binary data" },
	};
	const char *description =
		is_text(start)
			? "text: pfx reads what perf record wrote, not what perf script printed"
			: "of an unknown kind";

	if (!start.size)
		return error_new("not a recording: it is empty");
	if (start.size < 8 && (!memcmp(start.data, RAW_MAGIC, start.size) ||
			       !memcmp(start.data, STREAM_MAGIC, start.size)))
		return error_new("truncated at byte %zu, inside its header", start.size);
	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		if (start.size >= strlen(kinds[i].magic) &&
		    !memcmp(start.data, kinds[i].magic, strlen(kinds[i].magic)))
			description = kinds[i].description;
	return error_new("not a recording: it seems to be %s%s",
			 was_compressed ? "(under zstd) " : "", description);
}

static struct error *identify(struct source *source)
{
	struct input *input = &source->input;
	enum read_status status;

	TRY(input_need(input, RAW_PIPE_HEADER_SIZE, &status));
	if (status != READ_IDLE && !input->decompressor && is_zstd(input->window)) {
		input_decompress(input);
		TRY(input_need(input, RAW_PIPE_HEADER_SIZE, &status));
	}
	if (status == READ_IDLE && !stream_has_magic(input->window))
		return NULL;
	if (raw_has_magic(input->window)) {
		TRY(decoder_create(input, &source->machine, source->report, &source->decoder));
		source->format = SOURCE_RAW;
		if (source->trusts_mappings)
			decoder_trust_mappings(source->decoder);
		return NULL;
	}
	if (!stream_has_magic(input->window))
		return refuse(bytes_of(input->window.data, MIN(input->window.size, 256)),
			      input->decompressor);
	if (source->trusts_mappings)
		report_notice(source->report, "--trust-mappings has no effect on a sample stream: "
					      "give it to the tool that reads perf's recording");
	source->format = SOURCE_SAMPLES;
	source->machine.ignores_mappings = source->ignores_mappings;
	source->reader = stream_reader_create(input, &source->machine);
	return NULL;
}

struct error *source_identify(struct source *source)
{
	struct error *error = source->format ? NULL : identify(source);

	/* Compressed data that ends early explains any other error. */
	return error ? error_context(error_first(input_check(&source->input), error), "%s",
				     source->input.name)
		     : NULL;
}

static void report_losses(const struct source *source)
{
	uint64_t lost = losses_total(&source->losses);

	if (lost && losses_had_full_ring(&source->losses))
		report_notice(
			source->report,
			"%s: %lu samples were lost while recording, which can also cost names: "
			"record with a larger -m or a lower rate",
			source->input.name, lost);
	else if (lost)
		report_notice(source->report,
			      "%s: %lu samples were lost while recording: record at a lower rate",
			      source->input.name, lost);
	if (source->losses.throttles)
		report_notice(
			source->report,
			"%s: the kernel throttled sampling %lu times, so samples are missing: "
			"record at a lower rate",
			source->input.name, source->losses.throttles);
}

/* Everything about an item that is not a sample, and about the end. */
static NEVER_INLINE struct error *review(struct source *source, const struct item *item,
					 struct error *error)
{
	if (!error && item->kind == ITEM_SIDEBAND)
		losses_count(&source->losses, item->sideband);
	if (!error && item->kind != ITEM_END)
		return NULL;
	if (!source->report->has_later_stage)
		report_losses(source);
	error = error_first(input_check(&source->input), error);
	return error_context(error, "%s", source->input.name);
}

/*
 * A full catalog is reset one item after the stages have been told, so that they can finish with
 * it. Returns true for the first step, which is to tell them.
 */
static bool step_reset(struct source *source)
{
	if (source->format == SOURCE_RAW && decoder_holds_ids(source->decoder))
		return false;
	source->has_announced_reset = !source->has_announced_reset;
	if (source->has_announced_reset)
		return true;
	machine_reset(&source->machine);
	return false;
}

ALWAYS_INLINE struct error *source_next(struct source *source, struct item *item)
{
	if (UNLIKELY(!source->format)) {
		TRY(source_identify(source));
		item->kind = ITEM_IDLE;
		if (!source->format)
			return NULL;
	}
	if (UNLIKELY(catalog_is_full(&source->machine.catalog)) && step_reset(source)) {
		item->kind = ITEM_RESET;
		return NULL;
	}
	struct error *error = source->format == SOURCE_RAW
				      ? decoder_next(source->decoder, item)
				      : stream_reader_next(source->reader, item);

	return LIKELY(!error && item->kind == ITEM_SAMPLE) ? NULL : review(source, item, error);
}
