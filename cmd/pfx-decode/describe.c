#include "describe.h"

#include "base/text.h"
#include "dump.h"
#include "event/attr_text.h"

/* A type that no record has, under which those that pfx-record adds to perf's are counted. */
enum { OUR_RECORDS };

struct description {
	const struct describe_options *options;
	struct source *source;
	struct output *output;
	struct buffer scratch;

	struct map records; /* a count, by type */
	u64_vec samples;    /* by event */
	struct strings build_id_lines;
	bool reads_mappings; /* for their build ids */
	bool has_what_it_needs;
	struct error *error; /* of the output, met where it could not be returned */
};

static void count_record(struct description *description, uint32_t type)
{
	map_put(&description->records, type, 0, map_get(&description->records, type, 0) + 1);
}

static void drain(struct description *description)
{
	description->error = error_first(description->error, output_drain(description->output));
}

/* Counts a sample if it stands for just one. One that reads counters has to be decoded. */
static bool count_sample(struct description *description, const struct raw_header *header,
			 const struct raw_record *record)
{
	int event = header->events.count ? raw_header_event_of(header, record) : -1;

	if (event < 0 || event_samples(&header->events.items[event], PERF_SAMPLE_READ))
		return false;
	++*vec_slot(&description->samples, (size_t)event + 1);
	return true;
}

static bool observe_raw(void *context, const struct raw_header *header,
			const struct raw_record *record)
{
	struct description *description = context;
	struct cursor body;

	count_record(description, raw_extra_kind(record, &body) ? OUR_RECORDS : record->type);
	if (description->options->dump)
		dump_raw_record(header, record, &description->scratch,
				&description->output->buffer);
	drain(description);
	if (description->options->dump)
		return true;
	if (record->type == PERF_RECORD_SAMPLE)
		return !count_sample(description, header, record);
	return description->reads_mappings ||
	       (record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2);
}

static void observe_stream(void *context, const struct stream_record *record)
{
	struct description *description = context;

	count_record(description, MIN(record->head.type, UINT16_MAX));
	if (description->options->dump)
		dump_stream_record(record, &description->output->buffer);
	drain(description);
}

static void observe(struct description *description, struct source *source)
{
	if (source_format(source) == SOURCE_RAW)
		decoder_observe(source_decoder(source), observe_raw, description);
	else
		stream_reader_observe(source_stream_reader(source), observe_stream, description);
}

static void add_build_id(struct description *description, const struct build_id *id,
			 const char *path)
{
	struct buffer *line = &description->scratch;

	line->size = 0;
	buffer_printf(line, "%-40s ", build_id_text(id).hex);
	text_add_escaped(line, bytes_of_string(path));
	if (id->size)
		strings_add(&description->build_id_lines, buffer_bytes(line));
}

static void add_listed_build_ids(struct description *description)
{
	if (source_format(description->source) == SOURCE_RAW)
		vec_each(listed, &decoder_header(source_decoder(description->source))->build_ids)
			add_build_id(description, &listed->id, listed->path);
}

static void add_mapped_build_id(struct description *description, const struct sideband *sideband)
{
	add_build_id(description, &sideband->mapping.identity.build_id,
		     *sideband->mapping.listed_name ? sideband->mapping.listed_name
		     : starts_with(sideband->name, KERNEL_MAPPING_NAME) ? KERNEL_MAPPING_NAME
									: sideband->name);
}

static struct error *take(void *context, struct item *item)
{
	struct description *description = context;
	const struct describe_options *options = description->options;
	struct source *source = description->source;
	bool reads_all = options->statistics || description->reads_mappings || options->dump;

	if (description->error)
		return TAKE(description->error);
	if (item->kind == ITEM_END)
		return NULL;
	if (item->kind == ITEM_SAMPLE) {
		++*vec_slot(&description->samples, item->sample->event);
		if (options->dump && source_format(source) == SOURCE_SAMPLES)
			dump_sample(&source_machine(source)->catalog, item->sample,
				    &description->output->buffer);
	}
	if (item->kind == ITEM_SIDEBAND && item->sideband->kind == SIDEBAND_MAP &&
	    description->reads_mappings)
		add_mapped_build_id(description, item->sideband);
	/* A live stream has described itself by the time that its first round is over. */
	description->has_what_it_needs =
		!reads_all && (item->kind == ITEM_SAMPLE || item->kind == ITEM_WATERMARK);
	if (description->has_what_it_needs)
		return error_done();
	return item->kind == ITEM_IDLE ? output_flush(description->output)
				       : output_drain(description->output);
}

static void add_trace_fields(const struct catalog *catalog, const struct event *event,
			     struct buffer *out)
{
	struct tracepoint *tracepoint = catalog_parse_tracepoint(catalog, event);
	const char *before = " trace_fields: ";

	for (size_t i = 0; tracepoint && i < tracepoint->fields.count; i++) {
		if (tracepoint->fields.items[i].is_common)
			continue;
		buffer_add_string(out, before);
		text_add_escaped(out, bytes_of_string(tracepoint->fields.items[i].name));
		before = ",";
	}
	if (*before != ',')
		buffer_add_string(out, event->attr.type == PERF_TYPE_TRACEPOINT
					       ? " (no trace field)"
					       : " (not a tracepoint)");
	tracepoint_destroy(tracepoint);
}

static void add_event(const struct catalog *catalog, const struct event *event,
		      const struct describe_options *options, struct buffer *out)
{
	if (options->verbose) {
		event_add_verbose_line(event, out);
		out->size--;
	} else {
		text_add_escaped(out, bytes_of_string(event->name));
	}
	if (options->frequency && !options->verbose)
		buffer_printf(out, ": sample_%s=%llu", event->attr.freq ? "freq" : "period",
			      event->attr.sample_period);
	if (options->trace_fields) {
		buffer_add_char(out, options->verbose || options->frequency ? ',' : ':');
		add_trace_fields(catalog, event, out);
	}
	buffer_add_char(out, '\n');
}

static void add_events(const struct catalog *catalog, const struct describe_options *options,
		       struct buffer *out)
{
	bool has_tracepoints = false, has_groups = false;

	for (size_t id = 1, members = 0; id < catalog_event_end(catalog); id++) {
		struct event *event = catalog_event(catalog, id);

		event->group_size = MIN(event->group_size, catalog_event_end(catalog) - id);
		has_tracepoints |= event->attr.type == PERF_TYPE_TRACEPOINT;
		has_groups |= event->group_size > 1;
		if (!options->groups)
			add_event(catalog, event, options, out);
		else if (!members)
			event_add_group_line(event, out);
		members = (members ?: MAX(event->group_size, 1)) - 1;
	}
	/* Word for word, for the sake of whatever reads perf evlist's output. */
	if (has_tracepoints && !options->trace_fields)
		buffer_add_string(
			out,
			"# Tip: use 'perf evlist --trace-fields' to show fields for tracepoint events\n");
	if (has_groups && !options->groups)
		buffer_add_string(out, "# Tip: use 'perf evlist -g' to show group information\n");
}

static void add_statistics(const struct description *description, struct buffer *out)
{
	const struct catalog *catalog = &source_machine(description->source)->catalog;
	const struct map *records = &description->records;
	uint64_t total = 0;

	for (struct map_entry *entry = NULL; (entry = map_next(records, entry));)
		total += entry->value;
	buffer_printf(out, "Aggregated stats:\n%20s events: %10lu\n", "TOTAL", total);
	for (uint32_t type = 0; type <= UINT16_MAX; type++) {
		uint64_t count = map_get(records, type, 0);
		const char *name = type == OUR_RECORDS ? "PFX"
				   : source_format(description->source) == SOURCE_RAW
					   ? raw_type_name(type)
					   : stream_type_name(type);

		if (count && name)
			buffer_printf(out, "%20s events: %10lu\n", name, count);
		else if (count)
			buffer_printf(out, "%14s %5u events: %10lu\n", "UNKNOWN", type, count);
	}
	for (size_t id = 1; id < MIN(description->samples.count, catalog_event_end(catalog));
	     id++) {
		text_add_escaped(out, bytes_of_string(catalog_event(catalog, id)->name));
		buffer_printf(out, " stats:\n%20s events: %10lu\n", "SAMPLE",
			      description->samples.items[id]);
	}
}

static void add_results(struct description *description, struct buffer *out)
{
	const struct catalog *catalog = &source_machine(description->source)->catalog;
	const struct describe_options *options = description->options;

	for (size_t id = 1; options->header && id < catalog_host_end(catalog); id++)
		text_add_lines(out, buffer_bytes(&catalog_host(catalog, id)->header_text));
	if (options->events)
		add_events(catalog, options, out);
	if (options->statistics)
		add_statistics(description, out);
	add_listed_build_ids(description);
	for (size_t id = 1; options->build_ids && id <= description->build_id_lines.list.count;
	     id++)
		buffer_printf(out, "%s\n", strings_get(&description->build_id_lines, id));
}

struct error *describe_input(struct tool *tool, struct source *source,
			     const struct describe_options *options, struct output *output)
{
	struct description description = { .options = options, .source = source, .output = output };

	TRY(source_identify(source));
	while (!source_format(source)) {
		input_wait(source_input(source));
		TRY(source_identify(source));
	}
	if (options->statistics || options->dump)
		observe(&description, source);
	add_listed_build_ids(&description);
	/* A file's table of build ids is all that perf lists. */
	description.reads_mappings = options->build_ids && !description.build_id_lines.list.count;
	struct error *error =
		tool_pump(tool, source, (struct stage){ .take = take, .state = &description });

	if (description.has_what_it_needs)
		error_destroy(TAKE(error));
	add_results(&description, &output->buffer);
	buffer_release(&description.scratch);
	map_release(&description.records);
	vec_release(&description.samples);
	strings_release(&description.build_id_lines);
	return error_first(error, description.error);
}
