#include "profile/stacks.h"

#include "base/map.h"
#include "base/region.h"

/*
 * A stack's record is its sums, and then a struct packed_ids with its event and its frames. Records
 * are aligned to this unit, and are named by their offset divided by it.
 */
enum { RECORD_UNIT = 4 };

typedef uint64_t stored_sum __attribute__((aligned(RECORD_UNIT), may_alias));

/* Each id takes as many bits as the largest of them needs. Eight bytes can be read at any id. */
struct packed_ids {
	uint32_t count : 26, width : 6;
	uint8_t bits[];
};

struct slot {
	uint32_t hash;
	uint32_t record; /* 0 in a free slot */
};

struct sort_entry {
	uint64_t key; /* the ranks of the next few frames, the first of them highest */
	uint32_t record;
} __attribute__((packed, aligned(4)));

struct stacks {
	unsigned sum_count;
	bool keeps_order;
	struct region records;
	size_t end; /* the name of the next record */
	size_t count;

	/* The record at `end`, while its slot is being fetched. It may turn out to be a repeat. */
	struct slot pending;

	struct region slots; /* a hash table with linear probing, until the stacks are sorted */
	struct region sorted;
	u32_vec frames; /* of the stack that was last unpacked */
};

static size_t slot_count(const struct stacks *stacks)
{
	return stacks->slots.size / sizeof(struct slot);
}

static struct slot *slot_at(const struct stacks *stacks, size_t index)
{
	return (struct slot *)stacks->slots.start + (index & (slot_count(stacks) - 1));
}

struct stacks *stacks_create(unsigned sum_count, bool keeps_order)
{
	struct stacks *stacks = xcalloc(1, sizeof(*stacks));

	*stacks = (struct stacks){ .sum_count = sum_count, .keeps_order = keeps_order, .end = 1 };
	region_grow(&stacks->slots, sizeof(struct slot));
	return stacks;
}

void stacks_destroy(struct stacks *stacks)
{
	if (!stacks)
		return;
	region_release(&stacks->records);
	region_release(&stacks->slots);
	region_release(&stacks->sorted);
	vec_release(&stacks->frames);
	free(stacks);
}

static stored_sum *sums_of(const struct stacks *stacks, uint32_t record)
{
	return (stored_sum *)((char *)stacks->records.start + (size_t)record * RECORD_UNIT);
}

static struct packed_ids *ids_of(const struct stacks *stacks, uint32_t record)
{
	return (struct packed_ids *)(sums_of(stacks, record) + stacks->sum_count);
}

static size_t packed_size(const struct packed_ids *ids)
{
	return sizeof(*ids) + ((size_t)ids->count * ids->width + 7) / 8;
}

static size_t record_after(const struct stacks *stacks, uint32_t record)
{
	size_t size = stacks->sum_count * sizeof(stored_sum) + packed_size(ids_of(stacks, record));

	return record + ALIGN_UP(size, RECORD_UNIT) / RECORD_UNIT;
}

static inline uint32_t unpack_id(const uint8_t *bits, unsigned width, size_t index)
{
	size_t bit = index * width;

	return load_u64(bits + bit / 8) >> bit % 8 & ((UINT64_C(1) << width) - 1);
}

static void pack_ids(struct packed_ids *ids, uint32_t event, struct ids frames, bool keeps_order)
{
	uint32_t all = event;

	for (size_t i = 0; i < frames.count; i++)
		all |= frames.items[i];
	const unsigned width = 32 - __builtin_clz(all);
	uint64_t word = event; /* the bits from `at` on */
	uint8_t *at = ids->bits;
	unsigned used = width;

	*ids = (struct packed_ids){ .count = 1 + frames.count, .width = width };
	for (size_t i = 0; i < frames.count; i++) {
		memcpy(at, &word, sizeof(word));
		at += used / 8;
		word >>= used & ~7U;
		used %= 8;
		word |= (uint64_t)frames.items[keeps_order ? i : frames.count - 1 - i] << used;
		used += width;
	}
	memcpy(at, &word, sizeof(word));
}

static void grow_table(struct stacks *stacks)
{
	AUTO(region_release) struct region old = stacks->slots;
	const struct slot *moved = old.start, *end = moved + slot_count(stacks);

	stacks->slots = (struct region){};
	region_grow(&stacks->slots, 2 * old.size);
	for (; moved < end; moved++) {
		size_t i = moved->hash;

		if (!moved->record)
			continue;
		while (slot_at(stacks, i)->record)
			i++;
		*slot_at(stacks, i) = *moved;
	}
}

/* Keeps the pending record, or adds its sums to those of an equal one. */
static void settle_pending(struct stacks *stacks)
{
	const struct slot pending = stacks->pending;

	if (!pending.record)
		return;
	const struct packed_ids *ids = ids_of(stacks, pending.record);
	struct slot *slot;

	stacks->pending.record = 0;
	for (size_t i = pending.hash; (slot = slot_at(stacks, i))->record; i++) {
		if (slot->hash != pending.hash ||
		    memcmp(ids_of(stacks, slot->record), ids, packed_size(ids)) != 0)
			continue;
		for (unsigned sum = 0; sum < stacks->sum_count; sum++)
			sums_of(stacks, slot->record)[sum] += sums_of(stacks, pending.record)[sum];
		return;
	}
	*slot = pending;
	stacks->end = record_after(stacks, pending.record);
	if (UNLIKELY(stacks->end > UINT32_MAX))
		out_of_memory();
	if (UNLIKELY(++stacks->count >= slot_count(stacks) / 4 * 3))
		grow_table(stacks);
}

void stacks_add(struct stacks *stacks, uint32_t event, struct ids frames,
		const uint64_t sums[STACK_SUMS])
{
	enum { FIXED_SIZE_MAX = 64 }; /* the sums, the count, the event, and a word to spare */

	settle_pending(stacks);
	size_t needed =
		stacks->end * RECORD_UNIT + FIXED_SIZE_MAX + frames.count * sizeof(uint32_t);
	uint32_t record = stacks->end;

	if (UNLIKELY(needed > stacks->records.size))
		region_grow(&stacks->records, needed);
	uint32_t hash = hash_pair(
		hash_bytes(bytes_of(frames.items, frames.count * sizeof(uint32_t))), event);

	__builtin_prefetch(slot_at(stacks, hash));
	stacks->pending = (struct slot){ .hash = hash, .record = record };
	for (unsigned i = 0; i < stacks->sum_count; i++)
		sums_of(stacks, record)[i] = sums[i];
	pack_ids(ids_of(stacks, record), event, frames, stacks->keeps_order);
}

/* A part of the sorted entries, whose stacks agree in the ids before those of their keys. */
struct range {
	struct sort_entry *start, *end;
	size_t next_id; /* the index of the first id that is not yet in the keys */
};

/*
 * Records are read in no order, so each is fetched this many entries ahead of its use. As many
 * zeroed entries follow the last.
 */
enum { LOOKAHEAD = 12 };

static void prefetch_record(const struct stacks *stacks, uint32_t record)
{
	__builtin_prefetch(sums_of(stacks, record));
	__builtin_prefetch((char *)sums_of(stacks, record) + 63);
}

/* Gives each entry the key for its next frames. The end of a stack counts as 0. */
static void advance_keys(const struct stacks *stacks, struct range *range, const u32_vec *ranks)
{
	const unsigned rank_bits = 64 - __builtin_clzll(ranks->count);
	const size_t first = range->next_id, end = range->next_id += 64 / rank_bits;

	for (struct sort_entry *entry = range->start; entry < range->end; entry++) {
		const struct packed_ids *ids = ids_of(stacks, entry->record);
		uint64_t key = 0;

		prefetch_record(stacks, entry[LOOKAHEAD].record);
		for (size_t i = first; i < end; i++)
			key = key << rank_bits |
			      (i < ids->count
				       ? ranks->items[unpack_id(ids->bits, ids->width, i)] + 1
				       : 0);
		entry->key = key;
	}
}

/* Moves the entries whose key is below `limit` to the front, and returns where the others start. */
static struct sort_entry *partition(struct range range, uint64_t limit)
{
	struct sort_entry *rest = range.start;

	for (struct sort_entry *entry = range.start; entry < range.end; entry++) {
		const struct sort_entry moved =
			*entry; /* always swapping is cheaper than a branch */

		*entry = *rest;
		*rest = moved;
		rest += moved.key < limit;
	}
	return rest;
}

/* Makes an entry for each record, with its event as the key. */
static struct range list_records(struct stacks *stacks)
{
	region_grow(&stacks->sorted, (stacks->count + LOOKAHEAD) * sizeof(struct sort_entry));
	struct range all = { .start = stacks->sorted.start,
			     .end = stacks->sorted.start,
			     .next_id = 1 };

	for (size_t record = 1; record < stacks->end; record = record_after(stacks, record)) {
		const struct packed_ids *ids = ids_of(stacks, record);

		*all.end++ = (struct sort_entry){ .key = unpack_id(ids->bits, ids->width, 0),
						  .record = record };
	}
	return all;
}

/*
 * This is multikey quicksort. It works in place, and reads a record once for several frames, where
 * a comparison sort would read it once for each comparison.
 */
void stacks_sort(struct stacks *stacks, const u32_vec *ranks)
{
	AUTO_VEC VEC(struct range) unsorted = {};

	settle_pending(stacks);
	region_release(&stacks->slots);
	vec_push(&unsorted, list_records(stacks));
	for (uint64_t turn = 0; unsorted.count; turn++) {
		struct range range = unsorted.items[--unsorted.count];
		size_t count = range.end - range.start;

		if (count < 2)
			continue;
		uint64_t pivot = range.start[hash_pair(turn, count) % count].key;
		struct range below = range, equal = range, above = range;

		below.end = equal.start = partition(range, pivot);
		above.start = equal.end =
			pivot < UINT64_MAX ? partition(equal, pivot + 1) : range.end;
		vec_push(&unsorted, above);
		vec_push(&unsorted, below);
		if (equal.end - equal.start > 1) {
			advance_keys(stacks, &equal, ranks);
			vec_push(&unsorted, equal);
		}
	}
}

size_t stacks_count(const struct stacks *stacks)
{
	return stacks->count;
}

struct stack stacks_get(struct stacks *stacks, size_t index)
{
	const struct sort_entry *entry = (struct sort_entry *)stacks->sorted.start + index;
	const struct packed_ids *ids = ids_of(stacks, entry->record);
	const size_t count = ids->count - 1;
	const unsigned width = ids->width;
	struct stack stack = { .event = unpack_id(ids->bits, width, 0) };

	prefetch_record(stacks, entry[LOOKAHEAD].record);
	for (unsigned i = 0; i < stacks->sum_count; i++)
		stack.sums[i] = sums_of(stacks, entry->record)[i];
	vec_reserve(&stacks->frames, count);
	uint32_t *frames = stacks->frames.items;

	for (size_t i = 0; i < count; i++)
		frames[i] = unpack_id(ids->bits, width, 1 + i);
	stack.frames = (struct ids){ frames, count };
	return stack;
}
