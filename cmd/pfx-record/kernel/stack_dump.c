#include "stack_dump.h"

enum { WORD = sizeof(uint64_t) };

uint64_t stack_dump_address(const struct event *event, const struct raw_sample *raw)
{
	struct cursor registers = cursor_of(sample_bytes(&raw->sample, PART_USER_REGS), false);
	uint64_t lower = event->attr.sample_regs_user & ((1ULL << STACK_REGISTER) - 1);

	cursor_array(&registers, 1 /* the ABI */ + __builtin_popcountll(lower), WORD);
	return cursor_u64(&registers);
}

/* A dump is its size, its bytes and, unless it is empty, how many of them the kernel filled in. */
size_t stack_dump_copy_truncated(const struct raw_record *record, const struct raw_sample *raw,
				 size_t size, char *to)
{
	const uint8_t *from = record->whole.data;
	const uint64_t kept = size / WORD * WORD;
	size_t rest = raw->stack_at + WORD + load_u64(from + raw->stack_at) + WORD;
	size_t new_rest = raw->stack_at + WORD + (kept ? kept + WORD : 0);
	uint16_t new_size = new_rest + record->whole.size - rest;

	memmove(to, from, raw->stack_at + WORD + kept);
	memcpy(to + raw->stack_at, &kept, WORD);
	memcpy(to + new_rest - WORD, &kept, WORD);
	memmove(to + new_rest, from + rest, record->whole.size - rest);
	memcpy(to + offsetof(struct perf_event_header, size), &new_size, sizeof(new_size));
	return new_size;
}
