#include "profile/stacks.h"

#include "base/buffer.h"
#include "base/malloc_tuning.h"
#include "base/map.h"

/*
 * A record holds a stack's sums, and then its event, its frames and a 0, each in LEB128. No other
 * byte of those is 0. Records are aligned to this, and are named by their offset divided by it.
 */
enum { RECORD_UNIT = 4, LEB128_MAX = 5 };

typedef uint64_t stored_sum __attribute__((aligned(RECORD_UNIT), may_alias));

struct slot {
	uint32_t hash;
	uint32_t record; /* 0 in a free slot */
};

struct sort_entry {
	uint64_t key; /* the ranks of the next few frames, the first of them highest */
	uint32_t record;
	uint32_t position; /* in the record's ids: of the first byte that is not yet in a key */
};

struct stacks {
	unsigned sum_count;
	bool keeps_order;
	struct buffer records;
	size_t count;

	struct slot *slots; /* a hash table with linear probing, until the stacks are sorted */
	size_t capacity;
	struct sort_entry *sorted;
	u32_vec frames; /* of the stack that was last unpacked */
};

struct stacks *stacks_create(unsigned sum_count, bool keeps_order)
{
	struct stacks *stacks = xcalloc(1, sizeof(*stacks));

	*stacks = (struct stacks){ .sum_count = sum_count, .keeps_order = keeps_order };
	buffer_fill(&stacks->records, 0, RECORD_UNIT); /* so that no record is named 0 */
	return stacks;
}

void stacks_destroy(struct stacks *stacks)
{
	if (!stacks)
		return;
	buffer_release(&stacks->records);
	free(stacks->slots);
	free(stacks->sorted);
	vec_release(&stacks->frames);
	free(stacks);
}

static stored_sum *sums_of(const struct stacks *stacks, uint32_t record)
{
	return (stored_sum *)(stacks->records.data + (size_t)record * RECORD_UNIT);
}

static uint8_t *ids_of(const struct stacks *stacks, uint32_t record)
{
	return (uint8_t *)(sums_of(stacks, record) + stacks->sum_count);
}

static inline uint8_t *pack_id(uint8_t *at, uint32_t id)
{
	for (; UNLIKELY(id >= 1 << 14); id >>= 7)
		*at++ = id | 0x80;
	/* Ids of one byte and of two are equally usual, so a branch would be mispredicted. */
	bool is_long = id >= 1 << 7;

	at[0] = (id & 0x7f) | is_long << 7;
	at[1] = id >> 7;
	return at + 1 + is_long;
}

/* A 0 follows the last id, so two bytes can always be read. */
static inline uint32_t unpack_id(const uint8_t **at)
{
	const uint8_t *bytes = *at;
	uint32_t is_long = bytes[0] >> 7, second = bytes[1] & -is_long;
	uint32_t id = (bytes[0] & 0x7f) | (second & 0x7f) << 7;

	*at += 1 + is_long;
	for (unsigned shift = 14, last = second; UNLIKELY(last >= 0x80); shift += 7) {
		last = *(*at)++;
		id |= (last & 0x7f) << shift;
	}
	return id;
}

static void grow_table(struct stacks *stacks)
{
	size_t capacity = MAX(2 * stacks->capacity, 1024);
	struct slot *slots = xcalloc(capacity, sizeof(*slots));

	prefer_huge_pages(slots, capacity * sizeof(*slots));
	for (size_t old = 0; old < stacks->capacity; old++) {
		size_t i = stacks->slots[old].hash;

		if (!stacks->slots[old].record)
			continue;
		while (slots[i & (capacity - 1)].record)
			i++;
		slots[i & (capacity - 1)] = stacks->slots[old];
	}
	free(stacks->slots);
	stacks->slots = slots;
	stacks->capacity = capacity;
}

/* Packs the stack as the next record, and keeps that only if no equal one exists. */
static uint32_t find_or_add(struct stacks *stacks, uint32_t event, struct ids frames)
{
	size_t sums_size = stacks->sum_count * sizeof(stored_sum);

	if (UNLIKELY(stacks->records.size / RECORD_UNIT > UINT32_MAX))
		out_of_memory();
	if (UNLIKELY(stacks->count >= stacks->capacity / 8 * 7))
		grow_table(stacks);
	buffer_room(&stacks->records, sums_size + (frames.count + 2) * LEB128_MAX);
	uint32_t next = stacks->records.size / RECORD_UNIT;
	uint8_t *start = ids_of(stacks, next), *end = pack_id(start, event);

	if (stacks->keeps_order)
		for (size_t i = 0; i < frames.count; i++)
			end = pack_id(end, frames.items[i]);
	else
		for (size_t i = frames.count; i--;)
			end = pack_id(end, frames.items[i]);
	*end++ = 0;
	size_t size = end - start;
	uint32_t hash = hash_bytes(bytes_of(start, size));

	for (size_t i = hash;; i++) {
		struct slot *slot = &stacks->slots[i & (stacks->capacity - 1)];

		if (!slot->record) {
			*slot = (struct slot){ .hash = hash, .record = next };
			memset(sums_of(stacks, next), 0, sums_size);
			stacks->records.size += ALIGN_UP(sums_size + size, RECORD_UNIT);
			stacks->count++;
			return next;
		}
		if (slot->hash == hash && !memcmp(ids_of(stacks, slot->record), start, size))
			return slot->record;
	}
}

void stacks_add(struct stacks *stacks, uint32_t event, struct ids frames,
		const uint64_t sums[STACK_SUMS])
{
	stored_sum *stored = sums_of(stacks, find_or_add(stacks, event, frames));

	for (unsigned i = 0; i < stacks->sum_count; i++)
		stored[i] += sums[i];
}

/* A part of the sorted entries whose stacks agree up to their keys. */
struct range {
	struct sort_entry *start, *end;
};

/* Records are read in no order, so each is fetched this many entries ahead of its use. */
enum { LOOKAHEAD = 8 };

/* Gives each entry the key for its next frames. The end of a stack counts as 0. */
static void advance_keys(const struct stacks *stacks, struct range range, const u32_vec *ranks)
{
	unsigned bits = 64 - __builtin_clzll(ranks->count);

	for (struct sort_entry *entry = range.start; entry < range.end; entry++) {
		const uint8_t *start = ids_of(stacks, entry->record), *at = start + entry->position;

		if (range.end - entry > LOOKAHEAD)
			__builtin_prefetch(ids_of(stacks, entry[LOOKAHEAD].record) +
					   entry[LOOKAHEAD].position);
		entry->key = 0;
		for (unsigned left = 64; left >= bits && *at;) {
			left -= bits;
			entry->key |= (uint64_t)(ranks->items[unpack_id(&at)] + 1) << left;
		}
		entry->position = at - start;
	}
}

/* Moves the entries whose key is below `limit` to the front, and returns where the others start. */
static struct sort_entry *partition(struct range range, uint64_t limit)
{
	struct sort_entry *rest = range.start;

	for (struct sort_entry *entry = range.start; entry < range.end; entry++) {
		bool is_below = entry->key < limit;
		char moved[sizeof(*entry)]; /* always swapping is cheaper than a branch */

		memcpy(moved, entry, sizeof(moved));
		*entry = *rest;
		memcpy(rest, moved, sizeof(moved));
		rest += is_below;
	}
	return rest;
}

static void list_records(struct stacks *stacks)
{
	size_t offset = RECORD_UNIT;

	stacks->sorted = xcalloc(stacks->count + 1, sizeof(*stacks->sorted));
	for (size_t i = 0; i < stacks->count; i++) {
		uint32_t record = offset / RECORD_UNIT;
		const uint8_t *start = ids_of(stacks, record), *at = start;
		uint32_t event = unpack_id(&at);

		stacks->sorted[i] = (struct sort_entry){ .key = event,
							 .record = record,
							 .position = at - start };
		offset += ALIGN_UP(stacks->sum_count * sizeof(stored_sum) +
					   strlen((const char *)start) + 1,
				   RECORD_UNIT);
	}
}

/*
 * This is multikey quicksort. It works in place, and reads a record once for several frames, where
 * a comparison sort would read it once for each comparison.
 */
void stacks_sort(struct stacks *stacks, const u32_vec *ranks)
{
	AUTO_VEC VEC(struct range) pending = {};

	free(TAKE(stacks->slots));
	list_records(stacks);
	vec_push(&pending, (struct range){ stacks->sorted, stacks->sorted + stacks->count });
	for (uint64_t turn = 0; pending.count; turn++) {
		struct range range = pending.items[--pending.count];
		size_t count = range.end - range.start;

		if (count < 2)
			continue;
		uint64_t pivot = range.start[hash_pair(turn, count) % count].key;
		struct range equal = { partition(range, pivot), range.end };

		if (pivot < UINT64_MAX)
			equal.end = partition(equal, pivot + 1);
		vec_push(&pending, (struct range){ equal.end, range.end });
		vec_push(&pending, (struct range){ range.start, equal.start });
		if (equal.end - equal.start > 1) {
			advance_keys(stacks, equal, ranks);
			vec_push(&pending, equal);
		}
	}
}

size_t stacks_count(const struct stacks *stacks)
{
	return stacks->count;
}

struct stack stacks_get(struct stacks *stacks, size_t index)
{
	uint32_t record = stacks->sorted[index].record;
	const uint8_t *at = ids_of(stacks, record);
	struct stack stack = { .event = unpack_id(&at) };

	if (index + LOOKAHEAD < stacks->count) {
		const char *ahead =
			(char *)sums_of(stacks, stacks->sorted[index + LOOKAHEAD].record);

		__builtin_prefetch(ahead);
		__builtin_prefetch(ahead + 48);
	}
	for (unsigned i = 0; i < stacks->sum_count; i++)
		stack.sums[i] = sums_of(stacks, record)[i];
	vec_reserve(&stacks->frames, strlen((const char *)at));
	uint32_t *frames = stacks->frames.items;
	size_t count = 0;

	while (*at)
		frames[count++] = unpack_id(&at);
	stack.frames = (struct ids){ frames, count };
	return stack;
}
