/* Puts into the stream where the kernel is, and those of its symbols that the samples hit. */
#pragma once

#include "base/map.h"
#include "event/event.h"
#include "symtab/code_names.h"
#include "symtab/kallsyms.h"

/* A zeroed one needs only its layout. kallsyms is read when the first address is met. */
struct kernel_names {
	const struct event *layout;
	bool is_started, has_all;
	struct kallsyms image; /* empty unless it was in the cache */
	struct kallsyms all;
	uint64_t image_start, image_end;
	struct map sent;	  /* symbols, by their addresses */
	struct code_names mapped; /* the ranges that the stream knows of */
	u64_vec mapped_starts;
	struct map bpf_sizes;	  /* of the functions of BPF programs, by their addresses */
	uint64_t recent[1 << 12]; /* addresses that have been dealt with */
};

void kernel_names_release(struct kernel_names *names);

void kernel_names_add_anew(struct kernel_names *names, uint64_t address, struct buffer *out);

/* Adds the records that a reader needs to name the address, or the call before it. */
static inline void kernel_names_add(struct kernel_names *names, uint64_t address,
				    struct buffer *out)
{
	uint64_t *recent = &names->recent[(address ^ address >> 12) % COUNT_OF(names->recent)];

	if (UNLIKELY(*recent != address))
		kernel_names_add_anew(names, *recent = address, out);
}

/* The kernel has announced generated code itself. */
void kernel_names_note_code(struct kernel_names *names, uint64_t address, uint64_t size);
