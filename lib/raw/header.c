#include "raw/header.h"

#include "event/names.h"
#include "event/tracepoint.h"
#include "raw/tracing_data.h"

void raw_header_release(struct raw_header *header)
{
	vec_each(event, &header->events)
		event_release(event);
	vec_release(&header->events);
	map_release(&header->event_by_id);
	map_release(&header->ids_without_task);
	for (int feature = 0; feature < FEATURE_COUNT; feature++)
		buffer_release(&header->features[feature]);
	vec_each(listed, &header->build_ids)
		free(listed->path);
	vec_release(&header->build_ids);
	strings_release(&header->build_id_paths);
}

/* Takes attributes of the size that they state themselves. */
static struct error *add_event(struct raw_header *header, struct cursor *attr)
{
	struct cursor sizes = *attr;

	cursor_u32(&sizes);
	struct bytes bytes = cursor_bytes(attr, cursor_u32(&sizes) ?: PERF_ATTR_SIZE_VER0);

	if (bytes.size < PERF_ATTR_SIZE_VER0)
		return error_new(
			"damaged: expected at least %d bytes of an event's attributes, but found %zu",
			PERF_ATTR_SIZE_VER0, bytes.size);
	if (header->events.count == EVENTS_MAX)
		return error_new("more than the limit of %d events", EVENTS_MAX);
	event_set_attr(vec_add(&header->events), bytes, header->swap);
	size_t time_at = header->swap ? 0 : raw_sample_time_at(&vec_last(&header->events));

	header->shared_time_at =
		header->events.count == 1 || time_at == header->shared_time_at ? time_at : 0;
	header->revision++;
	return NULL;
}

static void add_ids(struct raw_header *header, struct cursor ids)
{
	while (cursor_left(&ids) >= sizeof(uint64_t))
		map_put(&header->event_by_id, cursor_u64(&ids), 0, header->events.count);
}

static void add_build_id(struct raw_header *header, const struct raw_record *record)
{
	enum { ID_FIELD = 24, MD5_SIZE = 16 };
	unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	struct cursor body = raw_record_body(record);

	cursor_u32(&body); /* the machine's pid */
	struct bytes id = cursor_bytes(&body, ID_FIELD);
	struct bytes path = cursor_padded(&body, cursor_left(&body));

	if (!path.size || (mode != PERF_RECORD_MISC_USER && mode != PERF_RECORD_MISC_KERNEL))
		return;
	if (record->misc & RAW_MISC_BUILD_ID_SIZE)
		id.size = MIN(id.data[BUILD_ID_PERF_MAX], BUILD_ID_PERF_MAX);
	else /* older perfs pad a short id with zeros */
		id.size = load_u32(id.data + MD5_SIZE) ? BUILD_ID_PERF_MAX : MD5_SIZE;

	struct listed_build_id *listed =
		vec_slot(&header->build_ids, strings_add(&header->build_id_paths, path) - 1);

	free(listed->path);
	*listed = (struct listed_build_id){ .path = bytes_dup(path),
					    .id = build_id_of(id),
					    .is_kernel = mode == PERF_RECORD_MISC_KERNEL };
}

static void add_build_ids(struct raw_header *header, struct bytes table)
{
	struct cursor cursor = cursor_of(table, header->swap);
	struct raw_record row;

	while (raw_record_init(&row, bytes_of(cursor.at, cursor_left(&cursor)), header->swap) >
	       RAW_RECORD_HEADER_SIZE) {
		add_build_id(header, &row);
		cursor_skip(&cursor, row.whole.size);
	}
}

const struct listed_build_id *raw_header_build_id(const struct raw_header *header, const char *path)
{
	uint32_t id = strings_find(&header->build_id_paths, bytes_of_string(path));

	return id ? &header->build_ids.items[id - 1] : NULL;
}

static void set_feature(struct raw_header *header, uint64_t feature, struct bytes payload)
{
	if (!feature || feature >= FEATURE_COUNT)
		return;
	header->feature_bits |= UINT64_C(1) << feature;
	header->revision++;
	if (feature == FEATURE_BUILD_ID)
		add_build_ids(header, payload);
	else if (feature != FEATURE_BPF_BTF && feature != FEATURE_BPF_PROG_INFO) /* large, unused */
		buffer_set(&header->features[feature], payload);
}

/* Reads an offset and a size, and gives that part of the file. */
static struct cursor take_section(struct cursor *table, struct bytes file)
{
	struct cursor cursor = cursor_of(file, table->swap);

	cursor_skip(&cursor, cursor_u64(table));
	struct cursor section = cursor_of(cursor_bytes(&cursor, cursor_u64(table)), table->swap);

	section.overrun = cursor.overrun || table->overrun;
	return section;
}

static struct error *read_events(struct raw_header *header, struct bytes file, struct cursor table,
				 uint64_t entry_size)
{
	enum { SECTION_SIZE = 16 };
	size_t id_bytes = 0;

	if (table.overrun)
		return error_new("truncated at byte %zu, inside its table of events", file.size);
	if (entry_size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE)
		return error_new(
			"damaged at byte 16: expected at least %d bytes for each event, but found %lu",
			PERF_ATTR_SIZE_VER0 + SECTION_SIZE, entry_size);
	while (cursor_left(&table) >= entry_size) {
		size_t offset = table.at - file.data;
		struct cursor attr =
			cursor_of(cursor_bytes(&table, entry_size - SECTION_SIZE), table.swap);
		struct cursor ids = take_section(&table, file);

		id_bytes += cursor_left(&ids);
		if (ids.overrun || id_bytes > file.size)
			return error_new("damaged at byte %zu: an event's ids lie outside the file",
					 offset);
		TRY(error_context(add_event(header, &attr), "at byte %zu", offset));
		add_ids(header, ids);
	}
	return NULL;
}

/* Returns false if the file ends before some of its features. */
static bool read_features(struct raw_header *header, struct bytes file, struct cursor bitmap,
			  uint64_t wanted)
{
	struct cursor table = cursor_of(file, header->swap);
	uint64_t bits = cursor_u64(&bitmap);
	bool is_whole = true;

	/*
	 * A 32-bit big-endian recorder writes the bitmap as two 32-bit words. Every recorder writes
	 * the host's name, so that bit shows whether the halves must be exchanged.
	 */
	if (header->swap && !(bits >> FEATURE_HOSTNAME & 1))
		bits = bits << 32 | bits >> 32;
	cursor_skip(&table, header->data_offset);
	cursor_skip(&table, header->data_size);
	for (int feature = 0; feature < 64; feature++) {
		if (!(bits >> feature & 1))
			continue;
		struct cursor section = take_section(&table, file);

		if (section.overrun)
			is_whole = false;
		else if (wanted >> feature & 1)
			set_feature(header, feature, cursor_rest(&section));
	}
	return is_whole;
}

/* pfx-record puts the start of a raw stream between the table of events and the data. */
static bool starts_own_stream(struct bytes file, uint64_t offset, uint64_t data_offset)
{
	struct raw_record record;
	struct cursor body;

	raw_record_init(&record, bytes_of(file.data + offset, file.size - offset), false);
	return offset < data_offset && raw_extra_kind(&record, &body) == EXTRA_CHECKSUM;
}

struct error *raw_header_read_file(struct raw_header *header, struct bytes file, bool *is_truncated)
{
	struct cursor cursor = cursor_of(file, header->swap);

	if (file.size < RAW_FILE_HEADER_SIZE)
		return error_new("truncated at byte %zu, inside its header", file.size);
	cursor_skip(&cursor, RAW_PIPE_HEADER_SIZE);
	uint64_t entry_size = cursor_u64(&cursor);
	struct cursor events = take_section(&cursor, file);

	header->data_offset = cursor_u64(&cursor);
	header->data_size = cursor_u64(&cursor);
	take_section(&cursor, file); /* event types, long unused */
	uint64_t events_end = cursor_left(&events) ? (size_t)(events.end - file.data) : file.size;
	/*
	 * That stream describes itself under a checksum. Its mappings have their own build ids, and
	 * one that has none must not get that of another file with the same path.
	 */
	bool is_own = starts_own_stream(file, events_end, header->data_offset);
	uint64_t wanted = is_own ? 1 << FEATURE_SAMPLE_TIME : UINT64_MAX;

	header->records_offset = is_own ? events_end : header->data_offset;
	TRY(is_own ? NULL : read_events(header, file, events, entry_size));
	/* perf writes the size last, and the features after the data. */
	*is_truncated = !header->data_size || !read_features(header, file, cursor, wanted);
	return NULL;
}

static void update_event(struct raw_header *header, struct cursor body)
{
	uint64_t kind = cursor_u64(&body), id = cursor_u64(&body);
	size_t number = header->events.count == 1 ? 1 : map_get(&header->event_by_id, id, 0);
	const char *name = cursor_string(&body);

	if (kind == RAW_UPDATE_NAME && number && *name) {
		string_replace(&header->events.items[number - 1].name, name);
		header->revision++;
	}
}

static void take_id_index(struct raw_header *header, struct cursor body)
{
	for (uint64_t left = cursor_u64(&body); left && !body.overrun; left--) {
		uint64_t id = cursor_u64(&body);

		cursor_skip(&body, 2 * sizeof(uint64_t)); /* its buffer and its CPU */
		if ((int32_t)cursor_u64(&body) == -1)
			map_put(&header->ids_without_task, id, 0, true);
	}
}

struct error *raw_header_take(struct raw_header *header, const struct raw_record *record)
{
	struct cursor body = raw_record_body(record);
	struct raw_record stated;

	switch (record->type) {
	case RAW_ATTR:
		TRY(add_event(header, &body));
		add_ids(header, body);
		break;
	case RAW_FEATURE: {
		uint64_t feature = cursor_u64(&body);

		if (cursor_left(&body)) /* an empty one ends the list, whatever its number */
			set_feature(header, feature, cursor_rest(&body));
		break;
	}
	case RAW_TRACING_DATA:
		cursor_skip(&body, raw_record_init(&stated, record->whole, record->swap) -
					   RAW_RECORD_HEADER_SIZE);
		set_feature(header, FEATURE_TRACING_DATA, cursor_rest(&body));
		break;
	case RAW_BUILD_ID:
		add_build_id(header, record);
		break;
	case RAW_ID_INDEX:
		take_id_index(header, body);
		break;
	case RAW_EVENT_UPDATE:
		update_event(header, body);
		break;
	}
	return NULL;
}

char *raw_header_string(const struct raw_header *header, enum raw_feature feature)
{
	struct cursor cursor = raw_header_feature(header, feature);
	struct bytes text = raw_string(&cursor);

	return text.size ? bytes_dup(text) : NULL;
}

bool raw_header_clock(const struct raw_header *header, struct clock_reference *reference)
{
	struct cursor cursor = raw_header_feature(header, FEATURE_CLOCK_DATA);
	uint32_t version = cursor_u32(&cursor);

	reference->clockid = cursor_u32(&cursor);
	reference->wall = cursor_u64(&cursor);
	reference->time = cursor_u64(&cursor);
	return version == 1 && !cursor.overrun;
}

struct event_description raw_next_description(struct cursor *feature, uint32_t attr_size)
{
	struct event_description description = { .attr = cursor_bytes(feature, attr_size) };
	uint32_t id_count = cursor_u32(feature);

	description.name = raw_string(feature);
	description.ids = cursor_array(feature, id_count, sizeof(uint64_t));
	return description;
}

static void set_once(char **slot, struct bytes text)
{
	if (!*slot && text.size)
		*slot = bytes_dup(text);
}

static void name_events(struct raw_header *header)
{
	struct cursor cursor = raw_header_feature(header, FEATURE_EVENT_DESC);
	uint32_t count = cursor_u32(&cursor), attr_size = cursor_u32(&cursor);

	for (size_t i = 0; i < MIN(count, header->events.count); i++)
		set_once(&header->events.items[i].name,
			 raw_next_description(&cursor, attr_size).name);
}

static void name_pmus(struct raw_header *header)
{
	vec_each(event, &header->events) {
		struct cursor cursor = raw_header_feature(header, FEATURE_PMU_MAPPINGS);

		for (uint32_t left = cursor_u32(&cursor); left && !cursor.overrun; left--) {
			uint32_t type = cursor_u32(&cursor);
			struct bytes name = raw_string(&cursor);

			if (type == event->attr.type)
				set_once(&event->pmu, name);
		}
	}
}

static void form_groups(struct raw_header *header)
{
	struct cursor cursor = raw_header_feature(header, FEATURE_GROUP_DESC);

	for (uint32_t left = cursor_u32(&cursor); left; left--) {
		struct bytes name = raw_string(&cursor);
		uint32_t leader = cursor_u32(&cursor), size = cursor_u32(&cursor);

		if (cursor.overrun || leader >= header->events.count)
			break;
		header->events.items[leader].group_size = MIN(size, header->events.count - leader);
		if (!bytes_equal(name, bytes_of_string("{anon_group}")))
			set_once(&header->events.items[leader].group, name);
	}
}

static void attach_formats(struct raw_header *header)
{
	AUTO(tracing_data_release) struct tracing_data data;
	AUTO(map_release) struct map by_id = {};

	tracing_data_parse(&data, buffer_bytes(&header->features[FEATURE_TRACING_DATA]));
	vec_each(format, &data.formats) {
		AUTO_FREE char *text = bytes_dup(format->text);

		map_put_pointer(&by_id, trace_format_id(text), 0, format);
	}
	vec_each(event, &header->events) {
		const struct trace_format *format = map_get_pointer(&by_id, event->attr.config, 0);

		if (format && event->attr.type == PERF_TYPE_TRACEPOINT) {
			set_once(&event->trace_system, bytes_of_string(format->system));
			set_once(&event->trace_format, format->text);
		}
	}
}

void raw_header_describe_events(struct raw_header *header)
{
	name_events(header);
	name_pmus(header);
	form_groups(header);
	attach_formats(header);
	vec_each(event, &header->events)
		if (!event->name)
			event->name =
				tracepoint_full_name(event) ?: event_name_from_attr(&event->attr);
}
