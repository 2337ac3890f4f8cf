#include "decode/lost_counts.h"

static bool writes_mappings(const struct event *event)
{
	return event->attr.mmap || event->attr.mmap2;
}

static bool can_tell_losses_apart(const struct raw_header *header)
{
	vec_each(event, &header->events)
		if (writes_mappings(event) && !(event->attr.read_format & PERF_FORMAT_LOST))
			return false;
	return header->events.count > 1;
}

/* perf's counts have no time. The kernel uses the same type for samples that the hardware drops. */
static bool is_final_count(const struct event *event, const struct raw_record *record)
{
	return !record->misc && !raw_parse_trailer(event, record).time;
}

uint64_t count_harmless_losses(const struct raw_header *header, struct bytes file)
{
	struct cursor rest = cursor_of(file, header->swap);
	uint64_t harmless = 0;

	if (!can_tell_losses_apart(header))
		return 0;
	cursor_skip(&rest, header->data_offset);
	rest = cursor_of(cursor_bytes(&rest, header->data_size), header->swap);
	while (cursor_left(&rest)) {
		struct cursor ahead = rest;
		struct raw_record record = {};
		size_t size = raw_record_init(&record, cursor_rest(&ahead), header->swap);
		struct cursor body = raw_record_body(&record);

		cursor_skip(&rest, size);
		if (record.type == RAW_AUXTRACE)
			cursor_skip(&rest, cursor_u64(&body));
		if (size < RAW_RECORD_HEADER_SIZE || rest.overrun)
			return 0;
		if (record.type != PERF_RECORD_LOST_SAMPLES)
			continue;
		int index = raw_header_event_of(header, &record);

		if (index < 0)
			return 0;
		if (!is_final_count(&header->events.items[index], &record))
			continue;
		if (writes_mappings(&header->events.items[index]))
			return 0;
		harmless += cursor_u64(&body);
	}
	return harmless;
}
