/*
 * A sample, as it passes from one stage to the next: a few fields that all samples have, and
 * whichever parts its event recorded. It owns nothing; the parts point into its reader's buffers.
 * The ids are those of a catalog (machine/catalog.h).
 */
#pragma once

#include "base/util.h"
#include "event/perf_abi.h"

/* The numbers are those of pfx-stream(5). Parts are little-endian unless they say otherwise. */
enum sample_part {
	/* Arrays of 32-bit location ids. */
	PART_FRAMES,	       /* the call chain, innermost first */
	PART_ADDRESS_LOCATION, /* of PART_ADDRESS, if that can have a symbol */
	PART_BRANCH_LOCATIONS, /* from and to, for each of PART_BRANCHES */
	PART_TRACE_LOCATIONS,  /* the kernel functions that PART_PAYLOAD mentions */

	/* One 64-bit number each. */
	PART_MISC,	 /* the record's flags, if they differ from its location's mode */
	PART_TRUNCATION, /* an enum truncation */
	PART_ID,
	PART_STREAM_ID,
	PART_ADDRESS,
	PART_WEIGHT,
	PART_DATA_SOURCE,
	PART_TRANSACTION,
	PART_PHYSICAL_ADDRESS,
	PART_CGROUP,
	PART_DATA_PAGE_SIZE,
	PART_CODE_PAGE_SIZE,

	/* Arrays of 64-bit numbers. */
	PART_BRANCHES,	   /* struct perf_branch_entry */
	PART_USER_REGS,	   /* the ABI, then the registers of attr.sample_regs_user */
	PART_INTR_REGS,	   /* likewise for attr.sample_regs_intr */
	PART_READ,	   /* counter values, laid out by attr.read_format */
	PART_RAW_CHAIN,	   /* the kernel's call chain, where PART_FRAMES does not reproduce it */
	PART_UNWIND_STATE, /* the registers of the last frame, for another host to go on from */

	/* Bytes, in the recorder's order. */
	PART_PAYLOAD, /* of a tracepoint or a BPF program */
	PART_STACK,   /* the user stack, from its pointer up */

	/*
	 * The numbers up to 62 are free. A part's number says whether it holds ids (see below), so
	 * a stage can translate and pass on a part that it does not know.
	 */
	PART_OTHERS = 63, /* all the stream's parts from this number on, in the stream's encoding */
	PART_COUNT,

	LOCATION_PARTS = PART_TRACE_LOCATIONS + 1, /* how many of them a raw sample can have */
};

/* Sets of parts, with a bit for each. Those that hold ids are arrays of 32-bit ids. */
#define PART_RANGE(first, last) ((UINT64_C(2) << (last)) - (UINT64_C(1) << (first)))
#define PARTS_OF_LOCATIONS (PART_RANGE(PART_FRAMES, PART_TRACE_LOCATIONS) | PART_RANGE(48, 53))
#define PARTS_OF_STRINGS PART_RANGE(54, 59)
#define PARTS_OF_THREADS PART_RANGE(60, 62)
#define PARTS_OF_IDS (PARTS_OF_LOCATIONS | PARTS_OF_STRINGS | PARTS_OF_THREADS)
#define ALL_PARTS UINT64_MAX

static inline bool part_is_in(enum sample_part part, uint64_t set)
{
	return set >> part & 1;
}

/* Why a call chain ends before its outermost frame. */
enum truncation {
	NOT_TRUNCATED,
	TRUNCATED_DEPTH,	/* a limit on the number of frames */
	TRUNCATED_DUMP_FULL,	/* the stack was deeper than its dump */
	TRUNCATED_NO_CFI,	/* code with neither CFI nor a frame pointer */
	TRUNCATED_BAD_FRAME,	/* the CFI gave a caller that cannot be right */
	TRUNCATED_SIGNAL_STACK, /* the interrupted code is not on the stack of its signal handler */
	TRUNCATED_OTHER_STACK,	/* the stack is a coroutine's, or the code has switched to it */
	TRUNCATION_KINDS,
};

/* The time of a sample or a record that has no timestamp. */
#define NO_TIME UINT64_MAX

enum { FRAMES_MAX = 16384 }; /* in one call chain */

struct sample {
	uint32_t event, thread;
	uint32_t location; /* of the instruction pointer */
	int32_t cpu;	   /* or -1 */
	uint64_t time;	   /* or NO_TIME */
	uint64_t period;
	uint64_t present; /* the set of its parts; the other entries of `parts` are undefined */
	struct bytes parts[PART_COUNT];
};

/* Copying this much copies a sample that has no parts. */
enum { SAMPLE_HEAD_SIZE = offsetof(struct sample, parts) };

/* `sample_each_part(part, sample, PARTS_OF_IDS) use(sample->parts[part]);`, in ascending order. */
#define sample_each_part(part, sample, set)                                                        \
	for (uint64_t left_ = (sample)->present & (set), part;                                     \
	     left_ && ((part) = __builtin_ctzll(left_), true); left_ &= left_ - 1)

/* An array of ids. The struct does not own it. */
struct ids {
	const uint32_t *items;
	size_t count;
};

static inline bool sample_has(const struct sample *sample, enum sample_part part)
{
	return part_is_in(part, sample->present);
}

static inline void sample_set(struct sample *sample, enum sample_part part, struct bytes value)
{
	sample->present |= UINT64_C(1) << part;
	sample->parts[part] = value;
}

static inline void sample_set_ids(struct sample *sample, enum sample_part part, const uint32_t *ids,
				  size_t count)
{
	sample_set(sample, part, bytes_of(ids, count * sizeof(*ids)));
}

static inline void sample_drop(struct sample *sample, enum sample_part part)
{
	sample->present &= ~(UINT64_C(1) << part);
}

/* For a part that is absent, these three give an empty result or 0. */
static inline struct bytes sample_bytes(const struct sample *sample, enum sample_part part)
{
	return sample_has(sample, part) ? sample->parts[part] : bytes_of(NULL, 0);
}

static inline struct ids sample_ids(const struct sample *sample, enum sample_part part)
{
	struct bytes bytes = sample_bytes(sample, part);

	return (struct ids){ (const uint32_t *)bytes.data, bytes.size / sizeof(uint32_t) };
}

static inline uint64_t sample_number(const struct sample *sample, enum sample_part part)
{
	struct bytes bytes = sample_bytes(sample, part);

	return bytes.size >= sizeof(uint64_t) ? load_u64(bytes.data) : 0;
}

static inline void sample_set_truncation(struct sample *sample, enum truncation reason)
{
	static const uint64_t values[TRUNCATION_KINDS] = { 0, 1, 2, 3, 4, 5, 6 };

	sample_drop(sample, PART_TRUNCATION);
	if (reason)
		sample_set(sample, PART_TRUNCATION, bytes_of(&values[reason], sizeof(uint64_t)));
}

/* If the sample has no data source, each field of the result says "not available". */
static inline uint64_t sample_data_source(const struct sample *sample)
{
	return sample_has(sample, PART_DATA_SOURCE)
		       ? sample_number(sample, PART_DATA_SOURCE)
		       : PERF_MEM_S(OP, NA) | PERF_MEM_S(LVL, NA) | PERF_MEM_S(SNOOP, NA) |
				 PERF_MEM_S(LOCK, NA) | PERF_MEM_S(TLB, NA) |
				 PERF_MEM_S(LVLNUM, NA);
}

static inline size_t sample_branch_count(const struct sample *sample)
{
	return sample_bytes(sample, PART_BRANCHES).size / sizeof(struct perf_branch_entry);
}

static inline struct perf_branch_entry sample_branch(const struct sample *sample, size_t index)
{
	struct perf_branch_entry branch;

	memcpy(&branch, sample->parts[PART_BRANCHES].data + index * sizeof(branch), sizeof(branch));
	return branch;
}

/* PART_WEIGHT is one number, or three under PERF_SAMPLE_WEIGHT_STRUCT. */
struct weights {
	uint64_t weight;
	uint16_t instruction_latency, retire_latency;
};

static inline struct weights sample_weights(const struct sample *sample, uint64_t sample_type)
{
	uint64_t word = sample_number(sample, PART_WEIGHT);

	if (sample_type & PERF_SAMPLE_WEIGHT_STRUCT)
		return (struct weights){ (uint32_t)word, word >> 32, word >> 48 };
	return (struct weights){ .weight = word };
}
