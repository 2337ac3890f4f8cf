#include "backdating.h"

#include "../kernel/author.h"
#include "raw/writer.h"

static bool read_mapping(const struct raw_record *record, struct raw_mapping *mapping)
{
	struct cursor body = raw_record_body(record);

	if (record->type != PERF_RECORD_MMAP && record->type != PERF_RECORD_MMAP2)
		return false;
	mapping->pid = (pid_t)cursor_u32(&body);
	mapping->tid = (pid_t)cursor_u32(&body);
	mapping->address = cursor_u64(&body);
	mapping->size = cursor_u64(&body);
	return true;
}

static bool is_later(const struct recording *recording, const struct raw_record *record,
		     uint64_t time)
{
	uint64_t written = author_of(recording, record).time;

	return written != NO_TIME && written > time;
}

/* A mapping goes only if a record has all of its range, so later samples keep their names. */
void backdating_correct(const struct recording *recording, struct buffer *described,
			const struct map *read_by, const struct batch *batch)
{
	AUTO(map_release) struct map sizes = {}; /* by pid and address */
	struct raw_mapping mapping;
	struct raw_record record;
	size_t kept = 0;

	for (struct bytes left = buffer_bytes(&batch->records); raw_take_record(&left, &record);)
		if (read_mapping(&record, &mapping) &&
		    !is_later(recording, &record, map_get(read_by, mapping.pid, 0)))
			map_put(&sizes, mapping.pid, mapping.address, mapping.size);
	if (!sizes.count)
		return;
	for (struct bytes left = buffer_bytes(described); raw_take_record(&left, &record);) {
		if (read_mapping(&record, &mapping) &&
		    map_get(&sizes, mapping.pid, mapping.address) >= mapping.size)
			continue;
		memmove(described->data + kept, record.whole.data, record.whole.size);
		kept += record.whole.size;
	}
	described->size = kept;
}
