#include "perf_file.h"

#include <unistd.h>

#include "preamble.h"

struct section {
	uint64_t offset, size;
};

struct file_header {
	char magic[8];
	uint64_t size, attr_entry_size;
	struct section attrs, data, event_types;
	uint64_t feature_bits[4];
};

_Static_assert(sizeof(struct file_header) == RAW_FILE_HEADER_SIZE, "as perf has it");

struct perf_file {
	int fd;
	struct file_header header;
	struct section features[FEATURE_COUNT]; /* an absent one has the offset 0 */
};

/* Notes where the preamble has each event's ids and each feature. Its offset is `base`. */
static void index_preamble(struct perf_file *file, struct bytes preamble, uint64_t base,
			   struct section *ids)
{
	const uint8_t *start = preamble.data;

	for (struct raw_record record; raw_take_record(&preamble, &record);) {
		struct cursor body = raw_record_body(&record);
		struct section *section = NULL;

		if (record.type == RAW_ATTR) {
			cursor_skip(&body,
				    load_u32(body.at + offsetof(struct perf_event_attr, size)));
			section = ids++;
		} else if (record.type == RAW_FEATURE) {
			section = &file->features[cursor_u64(&body)];
		} else if (record.type == RAW_TRACING_DATA) {
			size_t size = cursor_u32(&body);

			body = cursor_of(bytes_of(preamble.data, size), false);
			preamble = bytes_of(preamble.data + size, preamble.size - size);
			section = &file->features[FEATURE_TRACING_DATA];
		}
		if (section)
			*section = (struct section){ .offset = base + (body.at - start),
						     .size = cursor_left(&body) };
	}
}

struct perf_file *perf_file_create(const struct recording *recording, struct bytes preamble, int fd,
				   struct buffer *out)
{
	const struct selectors *selectors = recording->selectors;
	struct perf_file *file = xcalloc(1, sizeof(*file));
	AUTO_FREE struct section *ids = xcalloc(selectors->list.count, sizeof(*ids));
	AUTO(buffer_release) struct buffer descriptions = {};
	uint32_t attr_size = 0;

	/* In the preamble these lack most ids, as a record is too small for all of them. */
	preamble_add_descriptions(recording, SIZE_MAX, &descriptions);
	buffer_fill(&descriptions, 0, -descriptions.size % 8);
	vec_each(selector, &selectors->list)
		attr_size = MAX(attr_size, selector->event.attr.size);
	uint64_t entry_size = attr_size + sizeof(struct section);
	struct section attrs = { .offset = sizeof(file->header) + descriptions.size,
				 .size = selectors->list.count * entry_size };

	file->fd = fd;
	file->header = (struct file_header){
		.size = sizeof(file->header),
		.attr_entry_size = entry_size,
		.attrs = attrs,
		.data.offset = attrs.offset + attrs.size + preamble.size,
	};
	memcpy(file->header.magic, RAW_MAGIC, sizeof(file->header.magic));
	index_preamble(file, preamble, attrs.offset + attrs.size, ids);
	file->features[FEATURE_EVENT_DESC] =
		(struct section){ .offset = sizeof(file->header), .size = descriptions.size };
	if (recording->settings->branch_type) /* a flag, without a payload */
		file->features[FEATURE_BRANCH_STACK].offset = sizeof(file->header);

	buffer_add(out, &file->header, sizeof(file->header));
	buffer_add_bytes(out, buffer_bytes(&descriptions));
	for (size_t i = 0; i < selectors->list.count; i++) {
		struct event event = selector_declared_event(&selectors->list.items[i]);

		event.attr.size = attr_size;
		buffer_add(out, event.attr_words, attr_size);
		buffer_add(out, &ids[i], sizeof(ids[i]));
	}
	return file;
}

void perf_file_destroy(struct perf_file *file)
{
	free(file);
}

static bool write_at(const struct perf_file *file, uint64_t offset, struct bytes bytes)
{
	for (size_t done = 0; done < bytes.size;) {
		ssize_t wrote = pwrite(file->fd, bytes.data + done, bytes.size - done,
				       (off_t)(offset + done));

		if (wrote < 0)
			return false;
		done += wrote;
	}
	return true;
}

static bool write_header(struct perf_file *file, uint64_t feature_bits)
{
	file->header.feature_bits[0] = feature_bits;
	return write_at(file, 0, bytes_of(&file->header, sizeof(file->header)));
}

bool perf_file_drop_table(struct perf_file *file)
{
	return !file->header.feature_bits[0] || write_header(file, 0);
}

bool perf_file_write_table(struct perf_file *file, uint64_t end, const struct file_summary *summary)
{
	const uint64_t times[] = { summary ? summary->first_sample : 0,
				   summary ? summary->last_sample : 0 };
	/* The payloads that follow the table. */
	const struct bytes late[FEATURE_COUNT] = {
		[FEATURE_BUILD_ID] = summary ? summary->build_ids : bytes_of(NULL, 0),
		[FEATURE_SAMPLE_TIME] = bytes_of(times, times[1] ? sizeof(times) : 0),
	};
	AUTO(buffer_release) struct buffer table = {};
	uint64_t bits = 0;

	for (int feature = 0; feature < FEATURE_COUNT; feature++)
		bits |= (uint64_t)(file->features[feature].offset || late[feature].size) << feature;
	buffer_fill(&table, 0, __builtin_popcountll(bits) * sizeof(struct section));
	for (size_t feature = 0, row = 0; feature < FEATURE_COUNT; feature++) {
		struct section section = file->features[feature];

		if (late[feature].size)
			section = (struct section){ .offset = end + table.size,
						    .size = late[feature].size };
		buffer_add_bytes(&table, late[feature]);
		if (section.offset)
			memcpy(table.data + row++ * sizeof(section), &section, sizeof(section));
	}
	bool is_first = !file->header.data.size;

	file->header.data.size = end - file->header.data.offset;
	/* While the header states no size, a table that is cut short would be read as records. */
	return (!is_first || write_header(file, 0)) && write_at(file, end, buffer_bytes(&table)) &&
	       write_header(file, bits);
}
