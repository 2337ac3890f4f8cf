/*
 * Where the frames of each thread end. The kernel copies on beyond them, into whatever is mapped
 * next, and the thread that drains need not copy that again.
 *
 * The unwinder notes the last word below a stack's root, and its value. A dump is shortened only if
 * it shows that value at that address. So threads may share a slot, and need no lock.
 */
#pragma once

#include <stdatomic.h>

#include "base/util.h"

/* A zeroed one knows nothing. */
struct stack_tops {
	struct stack_top {
		_Atomic uint64_t address, value;
	} by_thread[1 << 12];
};

static inline struct stack_top *stack_top_of(struct stack_tops *tops, uint32_t tid)
{
	return &tops->by_thread[tid % COUNT_OF(tops->by_thread)];
}

/* The word at an address, in a dump that starts at `sp`. 0 if it lies outside. */
static inline uint64_t word_in_dump(struct bytes dump, uint64_t sp, uint64_t address)
{
	return dump.size >= sizeof(uint64_t) && address - sp <= dump.size - sizeof(uint64_t)
		       ? load_u64(dump.data + (address - sp))
		       : 0;
}

static inline void stack_top_note(struct stack_top *top, struct bytes dump, uint64_t sp,
				  uint64_t root_sp)
{
	uint64_t address = root_sp - sizeof(uint64_t), value = word_in_dump(dump, sp, address);

	if (value && (top->address != address || top->value != value)) {
		top->address = address;
		top->value = value;
	}
}

/* How many bytes of a dump can hold frames. */
static inline size_t stack_top_needed_size(struct stack_top *top, struct bytes dump, uint64_t sp)
{
	uint64_t address = top->address, value = top->value;

	return value && word_in_dump(dump, sp, address) == value
		       ? MIN(ALIGN_UP(address - sp + sizeof(uint64_t), sizeof(uint64_t)), dump.size)
		       : dump.size;
}
