/* From an address to its location, which is the work done for every frame of every sample. */
#pragma once

#include "machine/machine.h"

/*
 * The mapping that contains an address, in a process or a kernel. NULL if there is none, or if a
 * lost record may have replaced it.
 */
const struct mapping *process_mapping(const struct process *process, uint64_t address);

/* Where addresses in `mode` are looked up: the process, its kernel, or NULL for neither. */
static inline struct process *machine_context(struct machine *machine, struct process *process,
					      unsigned mode)
{
	return mode == PERF_RECORD_MISC_USER	 ? process
	       : mode == PERF_RECORD_MISC_KERNEL ? machine_kernel(machine, process->host)
						 : NULL;
}

/* The slow side of machine_locate(), for an address that is not in the cache. */
uint32_t machine_locate_anew(struct machine *machine, const struct process *context, unsigned mode,
			     uint64_t address, unsigned kind);

static inline struct location_cache *machine_cache(struct machine *machine, unsigned mode)
{
	return mode == PERF_RECORD_MISC_KERNEL ? &machine->kernel_cache : &machine->user_cache;
}

/* What a cached location must have in common with a look-up, besides the address. */
static inline uint64_t location_tag(const struct process *context, unsigned kind)
{
	return context->version << 2 | kind;
}

static inline struct cached_location *location_pair(struct location_cache cache, uint64_t address,
						    uint64_t tag)
{
	return cache.pairs[(address + (tag << 40)) * 0x9e3779b97f4a7c15 >> cache.shift];
}

/* False if the cache lacks the address. */
static inline bool find_cached_location(struct location_cache cache, uint64_t address, uint64_t tag,
					uint32_t *location)
{
	const struct cached_location *cached = location_pair(cache, address, tag);

	cached += cached[1].address == address; /* A branch would be mispredicted. */
	uint64_t id = cached->entry ^ tag << LOCATION_ID_BITS;

	*location = id;
	return LIKELY(cached->address == address && id < 1U << LOCATION_ID_BITS);
}

/* `context` comes from machine_context() for the same mode, and `kind` is from SITE_KINDS. */
static inline uint32_t machine_locate(struct machine *machine, const struct process *context,
				      unsigned mode, uint64_t address, unsigned kind)
{
	uint32_t location;

	if (LIKELY(context) && find_cached_location(*machine_cache(machine, mode), address,
						    location_tag(context, kind), &location))
		return location;
	return machine_locate_anew(machine, context, mode, address, kind);
}

/* For an address that may be on either side: tries `mode` first, and then the other one. */
uint32_t machine_locate_anywhere(struct machine *machine, struct process *process, unsigned mode,
				 uint64_t address);

/*
 * Whether a site is where the kernel takes an interrupt. The next frame is then the instruction
 * that was interrupted, and not a return address: one byte earlier is another line or function.
 */
bool site_is_interrupt_entry(const struct catalog *catalog, const struct site *site);

/*
 * Adds the symbol for a name that the recording or a JIT compiler gave. `shift` is subtracted from
 * its addresses, to make them offsets in their module.
 */
uint32_t machine_add_code_name(struct machine *machine, const struct code_name *name,
			       uint64_t shift);
