#include "raw/layout.h"

enum { WORD = sizeof(uint64_t) };

#define TRAILER_FIELDS                                                                             \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |             \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

/* The fields that follow the payload, and that most events do without. */
#define LATE_FIELDS                                                                                \
	(~(uint64_t)(TRAILER_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD |     \
		     PERF_SAMPLE_READ | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW))

static size_t count_bits(uint64_t bits)
{
	size_t count = 0;

	for (; bits; bits &= bits - 1)
		count++;
	return count;
}

static struct bytes swap_words(struct bytes words, struct buffer *scratch)
{
	struct bytes swapped = bytes_of(scratch->data + scratch->size, words.size);

	for (size_t at = 0; at < words.size; at += WORD)
		buffer_add_u64(scratch, __builtin_bswap64(load_u64(words.data + at)));
	return swapped;
}

static ALWAYS_INLINE struct bytes take_words(struct cursor *body, uint64_t count,
					     struct buffer *scratch)
{
	struct bytes words = cursor_array(body, count, WORD);

	return UNLIKELY(body->swap) ? swap_words(words, scratch) : words;
}

static uint64_t peek_word(struct cursor body)
{
	return cursor_u64(&body);
}

static size_t counter_words(uint64_t format)
{
	return 1 + count_bits(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));
}

static size_t time_words(uint64_t format)
{
	return count_bits(format &
			  (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
}

static uint64_t read_words(uint64_t format, struct cursor body)
{
	if (!(format & PERF_FORMAT_GROUP))
		return time_words(format) + counter_words(format);
	return 1 + time_words(format) + MIN(peek_word(body), UINT32_MAX) * counter_words(format);
}

size_t raw_counter_count(const struct event *event, struct bytes read)
{
	if (!(event->attr.read_format & PERF_FORMAT_GROUP))
		return read.size > 0;
	return MIN(peek_word(cursor_of(read, false)), read.size / WORD);
}

size_t raw_counter_at(const struct event *event, size_t index)
{
	uint64_t format = event->attr.read_format;

	return format & PERF_FORMAT_GROUP
		       ? WORD * (1 + time_words(format) + index * counter_words(format))
		       : 0;
}

struct counter_value raw_counter(const struct event *event, struct bytes read, size_t index)
{
	uint64_t format = event->attr.read_format;
	struct cursor cursor = cursor_of(read, false);
	struct counter_value counter = {};
	bool is_group = format & PERF_FORMAT_GROUP;

	cursor_skip(&cursor, raw_counter_at(event, index));
	counter.value = cursor_u64(&cursor);
	if (!is_group)
		cursor_array(&cursor, time_words(format), WORD);
	if (format & PERF_FORMAT_ID)
		counter.id = cursor_u64(&cursor);
	return counter;
}

/* A big-endian compiler lays out the bit fields of a branch from the top down. */
static void mirror_branch_flags(char *branches, size_t size)
{
	static const uint8_t widths[] = { 1, 1, 1, 1, 16, 4, 2, 4, 3 };

	for (size_t at = 2 * WORD; at < size; at += sizeof(struct perf_branch_entry)) {
		uint64_t flags = load_u64(branches + at), mirrored = 0;

		for (size_t i = 0, low = 0; i < COUNT_OF(widths); low += widths[i++])
			mirrored |= flags << low >> (64 - widths[i]) << low;
		memcpy(branches + at, &mirrored, WORD);
	}
}

static struct bytes take_branches(const struct event *event, struct cursor *body,
				  struct buffer *scratch)
{
	uint64_t count = cursor_u64(body);

	count = MIN(count, UINT32_MAX);
	/* A sample that got no branch stack at all has no index either. */
	if ((event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) && cursor_left(body))
		cursor_skip(body, WORD);
	struct bytes branches = take_words(body, 3 * count, scratch);

	if (body->swap)
		mirror_branch_flags(scratch->data + scratch->size - branches.size, branches.size);
	if (event->attr.branch_sample_type & PERF_SAMPLE_BRANCH_COUNTERS)
		cursor_array(body, count, WORD);
	return branches;
}

static struct bytes take_registers(struct cursor *body, uint64_t mask, struct buffer *scratch)
{
	bool has_values = peek_word(*body) != PERF_SAMPLE_REGS_ABI_NONE;

	return take_words(body, 1 + (has_values ? count_bits(mask) : 0), scratch);
}

static void take_stack(const struct raw_record *record, struct cursor *body, struct raw_sample *out)
{
	size_t at = body->at - record->whole.data;
	struct bytes dump = cursor_bytes(body, cursor_u64(body));

	if (!dump.size)
		return;
	uint64_t copied = cursor_u64(body);

	out->stack_at = at;
	if (copied)
		sample_set(&out->sample, PART_STACK, bytes_of(dump.data, MIN(copied, dump.size)));
}

static struct cursor parse_late_fields(const struct event *event, const struct raw_record *record,
				       struct cursor body, struct buffer *scratch,
				       struct raw_sample *out)
{
	static const struct {
		uint64_t field;
		enum sample_part part;
	} last_fields[] = {
		{ PERF_SAMPLE_WEIGHT_TYPE, PART_WEIGHT },
		{ PERF_SAMPLE_DATA_SRC, PART_DATA_SOURCE },
		{ PERF_SAMPLE_TRANSACTION, PART_TRANSACTION },
		{ PERF_SAMPLE_REGS_INTR, PART_INTR_REGS },
		{ PERF_SAMPLE_PHYS_ADDR, PART_PHYSICAL_ADDRESS },
		{ PERF_SAMPLE_CGROUP, PART_CGROUP },
		{ PERF_SAMPLE_DATA_PAGE_SIZE, PART_DATA_PAGE_SIZE },
		{ PERF_SAMPLE_CODE_PAGE_SIZE, PART_CODE_PAGE_SIZE },
	};
	const struct perf_event_attr *attr = &event->attr;
	struct sample *sample = &out->sample;

	if (event_samples(event, PERF_SAMPLE_BRANCH_STACK))
		sample_set(sample, PART_BRANCHES, take_branches(event, &body, scratch));
	if (event_samples(event, PERF_SAMPLE_REGS_USER))
		sample_set(sample, PART_USER_REGS,
			   take_registers(&body, attr->sample_regs_user, scratch));
	if (event_samples(event, PERF_SAMPLE_STACK_USER))
		take_stack(record, &body, out);
	for (size_t i = 0; cursor_left(&body) && i < COUNT_OF(last_fields); i++)
		if (event_samples(event, last_fields[i].field))
			sample_set(sample, last_fields[i].part,
				   last_fields[i].part == PART_INTR_REGS
					   ? take_registers(&body, attr->sample_regs_intr, scratch)
					   : take_words(&body, 1, scratch));
	return body;
}

bool raw_parse_sample(const struct event *event, const struct raw_record *record,
		      struct buffer *scratch, struct raw_sample *out)
{
	const uint64_t type = event->attr.sample_type;
	struct cursor body = raw_record_body(record);
	struct sample *sample = &out->sample;

	if (UNLIKELY(body.swap)) { /* room for all of it, so that the first parts do not move */
		scratch->size = 0;
		buffer_room(scratch, record->whole.size);
	}
	sample->present = 0;
	out->stack_at = 0;
	if (type & PERF_SAMPLE_IDENTIFIER)
		sample_set(sample, PART_ID, take_words(&body, 1, scratch));
	out->ip = type & PERF_SAMPLE_IP ? cursor_u64(&body) : 0;
	out->pid = type & PERF_SAMPLE_TID ? (int32_t)cursor_u32(&body) : -1;
	out->tid = type & PERF_SAMPLE_TID ? (int32_t)cursor_u32(&body) : -1;
	sample->time = type & PERF_SAMPLE_TIME ? cursor_u64(&body) : NO_TIME;
	if (type & PERF_SAMPLE_ADDR)
		sample_set(sample, PART_ADDRESS, take_words(&body, 1, scratch));
	if (type & PERF_SAMPLE_ID)
		sample_set(sample, PART_ID, take_words(&body, 1, scratch));
	if (type & PERF_SAMPLE_STREAM_ID)
		sample_set(sample, PART_STREAM_ID, take_words(&body, 1, scratch));
	sample->cpu = -1;
	if (type & PERF_SAMPLE_CPU) {
		sample->cpu = (int32_t)cursor_u32(&body);
		cursor_skip(&body, sizeof(uint32_t));
	}
	sample->period = type & PERF_SAMPLE_PERIOD ? cursor_u64(&body) : event->attr.sample_period;
	if (type & PERF_SAMPLE_READ)
		sample_set(sample, PART_READ,
			   take_words(&body, read_words(event->attr.read_format, body), scratch));
	out->chain =
		take_words(&body, type & PERF_SAMPLE_CALLCHAIN ? cursor_u64(&body) : 0, scratch);
	if (type & PERF_SAMPLE_RAW)
		sample_set(sample, PART_PAYLOAD, cursor_bytes(&body, cursor_u32(&body)));
	if (type & LATE_FIELDS)
		body = parse_late_fields(event, record, body, scratch, out);
	return !body.overrun;
}

/* The offset of a field of one word, which takes its place at `*end`. 0 if the event lacks it. */
static uint8_t place_field(const struct event *event, uint64_t field, uint8_t *end)
{
	return event_samples(event, field) ? (*end += WORD) - WORD : 0;
}

struct usual_layout raw_usual_layout(const struct event *event)
{
	const uint64_t always = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	const uint64_t id =
		event_samples(event, PERF_SAMPLE_ID) ? PERF_SAMPLE_ID : PERF_SAMPLE_IDENTIFIER;
	const uint64_t often =
		id | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW;
	struct usual_layout layout = { .size = RAW_RECORD_HEADER_SIZE };

	if ((event->attr.sample_type & ~often) != always || event_is_off_cpu(event))
		return (struct usual_layout){};
	layout.id_at = place_field(event, PERF_SAMPLE_IDENTIFIER, &layout.size);
	layout.ip_at = layout.size;
	layout.size += 3 * WORD;
	layout.id_at |= place_field(event, PERF_SAMPLE_ID, &layout.size);
	layout.cpu_at = place_field(event, PERF_SAMPLE_CPU, &layout.size);
	layout.period_at = place_field(event, PERF_SAMPLE_PERIOD, &layout.size);
	return layout;
}

ALWAYS_INLINE bool raw_parse_usual_sample(const struct event *event,
					  const struct usual_layout *layout, struct bytes record,
					  struct raw_sample *out)
{
	struct sample *sample = &out->sample;

	if (UNLIKELY(!layout->size || record.size < layout->size))
		return false;
	const uint8_t *first = record.data + layout->ip_at;

	out->ip = load_u64(first);
	out->pid = (int32_t)load_u32(first + WORD);
	out->tid = (int32_t)load_u32(first + WORD + sizeof(uint32_t));
	sample->time = load_u64(first + 2 * (size_t)WORD);
	sample->cpu = layout->cpu_at ? (int32_t)load_u32(record.data + layout->cpu_at) : -1;
	sample->period = layout->period_at ? load_u64(record.data + layout->period_at)
					   : event->attr.sample_period;
	sample->present = 0;
	if (layout->id_at)
		sample_set(sample, PART_ID, bytes_of(record.data + layout->id_at, WORD));
	struct cursor rest = { .at = record.data + layout->size, .end = record.data + record.size };

	if (event_samples(event, PERF_SAMPLE_CALLCHAIN))
		out->chain = cursor_array(&rest, cursor_u64(&rest), WORD);
	if (event_samples(event, PERF_SAMPLE_RAW))
		sample_set(sample, PART_PAYLOAD, cursor_bytes(&rest, cursor_u32(&rest)));
	return !rest.overrun;
}

bool raw_unpack_off_cpu(const struct raw_record *record, struct buffer *scratch,
			struct raw_sample *out)
{
	struct sample *sample = &out->sample;
	struct cursor payload = cursor_of(sample_bytes(sample, PART_PAYLOAD), record->swap);
	uint64_t ids = cursor_u64(&payload);

	out->pid = (int32_t)ids;
	out->tid = (int32_t)(ids >> 32);
	sample->period = cursor_u64(&payload);
	out->chain = take_words(&payload, cursor_u64(&payload), scratch);
	/* The chain starts with PERF_CONTEXT_USER. */
	out->ip = out->chain.size > WORD ? load_u64(out->chain.data + WORD) : 0;
	struct bytes cgroup = take_words(&payload, 1, scratch);

	if (sample_has(sample, PART_CGROUP))
		sample_set(sample, PART_CGROUP, cgroup);
	sample_drop(sample, PART_PAYLOAD);
	return !payload.overrun;
}

size_t raw_sample_chain_at(const struct event *event, const struct raw_record *record)
{
	const uint64_t single_words =
		TRAILER_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD;
	struct cursor body = raw_record_body(record);

	cursor_array(&body, count_bits(event->attr.sample_type & single_words), WORD);
	if (event_samples(event, PERF_SAMPLE_READ))
		cursor_array(&body, read_words(event->attr.read_format, body), WORD);
	return body.at - record->whole.data;
}

static size_t trailer_size(const struct event *event)
{
	return event->attr.sample_id_all
		       ? count_bits(event->attr.sample_type & TRAILER_FIELDS) * WORD
		       : 0;
}

/* The last `size` bytes of a record's body, or none. */
static struct cursor record_end(const struct raw_record *record, size_t size)
{
	struct cursor body = raw_record_body(record);

	cursor_skip(&body, cursor_left(&body) - size);
	return body;
}

static struct cursor find_trailer(const struct event *event, const struct raw_record *record)
{
	if (record->type != PERF_RECORD_KSYMBOL || !event->attr.sample_id_all)
		return record_end(record, trailer_size(event));
	/* With several listeners, the kernel makes this record too long for all but the first. */
	struct cursor body = raw_record_body(record);

	cursor_skip(&body, 2 * (size_t)WORD);
	size_t name_size = strlen(cursor_string(&body)) + 1;

	cursor_skip(&body, -name_size % WORD);
	return body;
}

struct raw_origin raw_parse_trailer(const struct event *event, const struct raw_record *record)
{
	struct raw_origin origin = {
		.pid = -1, .tid = -1, .cpu = -1, .time = NO_TIME, .id = UINT64_MAX
	};
	struct cursor trailer = find_trailer(event, record);

	if (!cursor_left(&trailer))
		return origin;
	if (event_samples(event, PERF_SAMPLE_TID)) {
		origin.pid = (int32_t)cursor_u32(&trailer);
		origin.tid = (int32_t)cursor_u32(&trailer);
	}
	if (event_samples(event, PERF_SAMPLE_TIME))
		origin.time = cursor_u64(&trailer);
	if (event_samples(event, PERF_SAMPLE_ID))
		origin.id = cursor_u64(&trailer);
	if (event_samples(event, PERF_SAMPLE_STREAM_ID))
		cursor_skip(&trailer, WORD);
	if (event_samples(event, PERF_SAMPLE_CPU)) {
		origin.cpu = (int32_t)cursor_u32(&trailer);
		cursor_skip(&trailer, sizeof(uint32_t));
	}
	if (event_samples(event, PERF_SAMPLE_IDENTIFIER))
		origin.id = cursor_u64(&trailer);
	return origin;
}

void raw_add_trailer(const struct event *event, const struct raw_origin *origin, struct buffer *out)
{
	if (event_samples(event, PERF_SAMPLE_TID)) {
		buffer_add_u32(out, origin->pid);
		buffer_add_u32(out, origin->tid);
	}
	if (event_samples(event, PERF_SAMPLE_TIME))
		buffer_add_u64(out, origin->time);
	if (event_samples(event, PERF_SAMPLE_ID))
		buffer_add_u64(out, origin->id);
	if (event_samples(event, PERF_SAMPLE_STREAM_ID))
		buffer_add_u64(out, origin->id);
	if (event_samples(event, PERF_SAMPLE_CPU))
		buffer_add_u64(out, (uint32_t)origin->cpu);
	if (event_samples(event, PERF_SAMPLE_IDENTIFIER))
		buffer_add_u64(out, origin->id);
}

uint64_t raw_record_id(const struct event *any, const struct raw_record *record)
{
	bool is_outermost = event_samples(any, PERF_SAMPLE_IDENTIFIER);
	uint64_t type = is_outermost ? 0 : any->attr.sample_type;
	struct cursor cursor = raw_record_body(record);

	if (!is_outermost && !event_samples(any, PERF_SAMPLE_ID))
		return 0;
	if (record->type == PERF_RECORD_SAMPLE)
		cursor_skip(&cursor,
			    WORD * count_bits(type & (PERF_SAMPLE_IP | PERF_SAMPLE_TID |
						      PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)));
	else if (any->attr.sample_id_all)
		cursor = record_end(record, WORD + WORD * count_bits(type & (PERF_SAMPLE_STREAM_ID |
									     PERF_SAMPLE_CPU)));
	else
		return 0;
	return cursor_u64(&cursor);
}
