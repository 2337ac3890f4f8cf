#include "decode/order.h"

enum {
	BLOCK_SIZE = 512 * KIB,
	STRETCH_MAX = 64 * KIB, /* the most bytes of samples that are added at once */
	LARGE_RECORD = KIB,	/* a sample of more than this probably has a stack dump */
};

/* Holds copies of records. */
struct order_block {
	size_t users; /* the runs in it, plus one while it is being filled */
	size_t used;
	uint8_t bytes[BLOCK_SIZE];
};

/* Records that are sorted, and adjacent in memory. */
struct order_run {
	const uint8_t *at, *end;
	size_t usual_size; /* usual_size() of the record at `at` */
	uint64_t sequence; /* its place in the input, which decides between equal times */
	const uint8_t *start;
	uint64_t offset; /* in the input, of the record at `start` */
	bool is_inflated;
	struct order_block *block; /* that holds the records, or NULL if a mapped file does */
};

struct order_entry {
	uint64_t time; /* of the run's next record */
	struct order_run *run;
};

struct order {
	struct raw_reader *reader;
	const struct raw_header *header;
	VEC(struct order_entry) heap;
	size_t size;	 /* of the records that wait */
	uint64_t latest; /* see order_latest() */

	struct order_entry open; /* the run that is still growing, if any; it is not in the heap */
	uint64_t open_time;	 /* of the last record that was added */
	uint64_t sequence;	 /* of the next run */
	bool follows_loss;	 /* the open run is nothing but a record of a loss */

	struct order_block *filling; /* where the next copies go */
	struct order_block *spent;   /* kept because it holds the record that was taken last */
	struct order_block *spare;   /* an unused one, kept to save an allocation */
};

struct order *order_create(struct raw_reader *reader)
{
	struct order *order = xcalloc(1, sizeof(*order));

	order->reader = reader;
	order->header = raw_reader_header(reader);
	return order;
}

static void drop_block(struct order *order, struct order_block *block)
{
	if (!block || --block->users)
		return;
	free(order->spare);
	order->spare = block;
}

void order_destroy(struct order *order)
{
	if (!order)
		return;
	order_close_run(order);
	vec_each(entry, &order->heap) {
		drop_block(order, entry->run->block);
		free(entry->run);
	}
	drop_block(order, order->filling);
	drop_block(order, order->spent);
	free(order->spare);
	vec_release(&order->heap);
	free(order);
}

static NEVER_INLINE uint64_t find_time(const struct raw_header *header, struct bytes records)
{
	struct raw_record record;
	struct cursor body;

	raw_record_init(&record, records, header->swap);
	int index = raw_header_event_of(header, &record);
	const struct event *event = &header->events.items[MAX(index, 0)];

	if (raw_extra_kind(&record, &body))
		return cursor_u64(&body);
	if (record.type != PERF_RECORD_SAMPLE)
		return raw_parse_trailer(event, &record).time;
	size_t time_at = raw_sample_time_at(event);

	if (!time_at)
		return 0;
	cursor_skip(&body, time_at - RAW_RECORD_HEADER_SIZE);
	return cursor_u64(&body);
}

/* The size of the first record if it is a whole sample with its time at `time_at`; otherwise 0. */
static inline size_t usual_size(size_t time_at, struct bytes records)
{
	struct perf_event_header header;

	if (UNLIKELY(!time_at || records.size < sizeof(header)))
		return 0;
	/* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): the size is not 0. */
	memcpy(&header, records.data, sizeof(header));
	return LIKELY(header.type == PERF_RECORD_SAMPLE &&
		      header.size >= time_at + sizeof(uint64_t) && header.size <= records.size)
		       ? header.size
		       : 0;
}

/* The time by which the first record is sorted: 0 if it has none. `usual` is its usual_size(). */
static inline uint64_t time_of(const struct raw_header *header, struct bytes records, size_t usual)
{
	uint64_t time = LIKELY(usual) ? load_u64(records.data + header->shared_time_at)
				      : find_time(header, records);

	return time == NO_TIME ? 0 : time;
}

/* The size of the leading samples that are sorted and not before `*time`, which it advances. */
static size_t measure_stretch(size_t time_at, struct bytes records, uint64_t *time)
{
	struct bytes left = bytes_of(records.data, MIN(records.size, STRETCH_MAX));
	uint64_t last = *time;

	for (size_t size; (size = usual_size(time_at, left));) {
		uint64_t next = load_u64(left.data + time_at);

		if (next < last || next == NO_TIME)
			break;
		last = next;
		left = bytes_of(left.data + size, left.size - size);
		PREFETCH_AFTER(left.data);
		if (UNLIKELY(size > LARGE_RECORD)) /* Those that follow tend to have its size. */
			PREFETCH(left.data, 8 * size);
	}
	*time = last;
	return left.data - records.data;
}

static inline bool is_before(struct order_entry a, struct order_entry b)
{
	return LIKELY(a.time != b.time) ? a.time < b.time : a.run->sequence < b.run->sequence;
}

void order_close_run(struct order *order)
{
	if (!order->open.run)
		return;
	vec_heap_push(&order->heap, order->open, is_before);
	order->open.run = NULL;
}

static const uint8_t *copy_records(struct order *order, struct bytes records)
{
	if (!order->filling || order->filling->used + records.size > BLOCK_SIZE) {
		order_close_run(order);
		drop_block(order, order->filling);
		order->filling =
			TAKE(order->spare) ?: xreallocarray(NULL, 1, sizeof(*order->filling));
		order->filling->users = 1;
		order->filling->used = 0;
	}
	order->filling->used += records.size;
	/* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a record has bytes. */
	return memcpy(order->filling->bytes + order->filling->used - records.size, records.data,
		      records.size);
}

static bool continues(const struct order_run *run, const uint8_t *at,
		      const struct raw_record *record)
{
	return run && at == run->end && record->is_inflated == run->is_inflated &&
	       (record->is_inflated || record->offset == run->offset + (at - run->start));
}

void order_add(struct order *order, const struct raw_record *record, bool takes_more)
{
	size_t usual = usual_size(order->header->shared_time_at, record->whole);
	uint64_t time = time_of(order->header, record->whole, usual), last = time;
	size_t more = takes_more ? measure_stretch(order->header->shared_time_at,
						   raw_reader_ahead(order->reader, record), &last)
				 : 0;
	struct bytes records = bytes_of(record->whole.data, record->whole.size + more);
	bool is_loss = record->type == PERF_RECORD_LOST;

	/*
	 * The kernel writes the record of a loss in front of the first record that fits again, but
	 * gives it a slightly later time. It must stay in front, as it affects that record's names.
	 */
	if (UNLIKELY(order->follows_loss) && order->open.run && time && time < order->open_time &&
	    order->open_time - time < NS_PER_MS)
		order->open.time = order->open_time = time;
	order->follows_loss = is_loss;
	const uint8_t *at = record->is_in_place ? records.data : copy_records(order, records);

	if (is_loss || time < order->open_time || !continues(order->open.run, at, record)) {
		struct order_run *run = xreallocarray(NULL, 1, sizeof(*run));

		*run = (struct order_run){ .at = at,
					   .end = at,
					   .usual_size = usual,
					   .start = at,
					   .sequence = order->sequence++,
					   .offset = record->offset,
					   .is_inflated = record->is_inflated,
					   .block = record->is_in_place ? NULL : order->filling };
		if (run->block)
			run->block->users++;
		order_close_run(order);
		order->open = (struct order_entry){ .time = time, .run = run };
	}
	order->open.run->end += records.size;
	order->open_time = last;
	order->size += records.size;
	order->latest = MAX(order->latest, last);
	raw_reader_advance(order->reader, record, more, last);
}

uint64_t order_latest(const struct order *order)
{
	return order->latest;
}

bool order_exceeds(const struct order *order, size_t size, size_t runs)
{
	return order->size > size || order->heap.count > runs;
}

bool order_has_due(const struct order *order, const struct order_due *due)
{
	return (order->heap.count && order->heap.items[0].time <= due->time) ||
	       order_exceeds(order, due->size, due->runs);
}

static NEVER_INLINE void end_first_run(struct order *order)
{
	drop_block(order, order->spent);
	order->spent = order->heap.items[0].run->block;
	free(order->heap.items[0].run);
	order->heap.count--;
	vec_heap_replace_first(&order->heap, order->heap.items[order->heap.count], is_before);
}

/*
 * Fetches what will be read first of a sample with a stack dump: its fields and the top of its
 * stack, the dump's size at its end, and the next record's header.
 */
static ALWAYS_INLINE void prefetch_large_sample(const uint8_t *start, size_t likely_size)
{
	enum { CACHE_LINE = 64, FIRST_BYTES = 20 * CACHE_LINE };

	PREFETCH(start, likely_size - CACHE_LINE / 4);
	PREFETCH(start, likely_size + CACHE_LINE / 2);
	for (size_t at = 0; at < FIRST_BYTES; at += CACHE_LINE)
		PREFETCH(start, at);
}

/* Moves the first run past its first record, and to its new place in the heap. */
static ALWAYS_INLINE void advance_first_run(struct order *order, size_t size)
{
	struct order_run *run = order->heap.items[0].run;
	struct bytes left = bytes_of(run->at + size, run->end - run->at - size);

	order->size -= size;
	if (UNLIKELY(!left.size)) {
		end_first_run(order);
		return;
	}
	size_t usual = usual_size(order->header->shared_time_at, left);
	const struct order_entry next = { .time = time_of(order->header, left, usual), .run = run };

	run->usual_size = usual;
	run->at = left.data;
	PREFETCH_AFTER(left.data);
	vec_heap_replace_first(&order->heap, next, is_before);
}

bool order_take(struct order *order, const struct order_due *due, struct raw_record *record)
{
	if (!order_has_due(order, due))
		return false;
	const struct order_run *run = order->heap.items[0].run;
	struct bytes left = bytes_of(run->at, run->end - run->at);

	/* A mapped file that was truncated since reads as zeros. */
	if (UNLIKELY(!raw_record_init(record, left, order->header->swap)))
		record->whole.size = left.size;
	record->offset = run->offset + (run->is_inflated ? 0 : run->at - run->start);
	if (record->whole.size > LARGE_RECORD)
		prefetch_large_sample(left.data + record->whole.size, record->whole.size);
	advance_first_run(order, record->whole.size);
	return true;
}

ALWAYS_INLINE struct bytes order_peek_sample(const struct order *order, const struct order_due *due)
{
	if (UNLIKELY(!order_has_due(order, due)))
		return bytes_of(NULL, 0);
	return bytes_of(order->heap.items[0].run->at, order->heap.items[0].run->usual_size);
}

ALWAYS_INLINE void order_take_sample(struct order *order, struct bytes sample)
{
	advance_first_run(order, sample.size);
}
