/*
 * perf's record format, beyond what <linux/perf_event.h> says: the records and features that the
 * perf tool adds, and the records that pfx-record adds. pfx-stream(5) describes the latter.
 */
#pragma once

#include "base/cursor.h"
#include "event/perf_abi.h"

/* The file that is written or read at a terminal, where none is named. */
#define RAW_USUAL_PATH "perf.data"

#define RAW_MAGIC "PERFILE2"
#define RAW_MAGIC_SWAPPED "2ELIFREP"

enum {
	RAW_PIPE_HEADER_SIZE = 16,
	RAW_FILE_HEADER_SIZE = 104,
	RAW_RECORD_HEADER_SIZE = 8,
	RAW_RECORD_MAX = 65528,
};

enum raw_type {
	RAW_KERNEL_TYPES = PERF_RECORD_CALLCHAIN_DEFERRED + 1, /* those that pfx knows */

	RAW_ATTR = 64,
	RAW_EXTRA = 65, /* pfx's own. It was perf's EVENT_TYPE, which perf now skips. */
	RAW_TRACING_DATA = 66,
	RAW_BUILD_ID = 67,
	RAW_FINISHED_ROUND = 68,
	RAW_ID_INDEX = 69,
	RAW_AUXTRACE = 71,
	RAW_EVENT_UPDATE = 78,
	RAW_FEATURE = 80,
	RAW_COMPRESSED = 81,
	RAW_COMPRESSED2 = 83,

	RAW_SIMPLEPERF = 32768, /* from here on, `misc` holds the upper half of the size */
};

/* The kind of RAW_EVENT_UPDATE that pfx uses. */
enum { RAW_UPDATE_NAME = 2 };

#define RAW_MISC_BUILD_ID_SIZE (1 << 15)

/*
 * pfx-record's flags in a sample's `misc`, in bits that the kernel does not use. With
 * RAW_MISC_UNWOUND, the user frames are from a stack dump, and each caller is the last byte of its
 * call. RAW_MISC_TRUNCATION holds an enum truncation plus one, or 0 for a chain as the kernel made
 * it.
 */
enum {
	RAW_MISC_TRUNCATION_SHIFT = 8,
	RAW_MISC_TRUNCATION = 7 << RAW_MISC_TRUNCATION_SHIFT,
	RAW_MISC_UNWOUND = 1 << 11,
};

static inline uint16_t raw_misc_of_truncation(unsigned truncation)
{
	return (truncation + 1) << RAW_MISC_TRUNCATION_SHIFT;
}

enum raw_feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID,
	FEATURE_HOSTNAME,
	FEATURE_OSRELEASE,
	FEATURE_VERSION,
	FEATURE_ARCH,
	FEATURE_NRCPUS,
	FEATURE_CPUDESC,
	FEATURE_CPUID,
	FEATURE_TOTAL_MEM,
	FEATURE_CMDLINE,
	FEATURE_EVENT_DESC,
	FEATURE_CPU_TOPOLOGY,
	FEATURE_NUMA_TOPOLOGY,
	FEATURE_BRANCH_STACK,
	FEATURE_PMU_MAPPINGS,
	FEATURE_GROUP_DESC,
	FEATURE_AUXTRACE,
	FEATURE_STAT,
	FEATURE_CACHE,
	FEATURE_SAMPLE_TIME,
	FEATURE_MEM_TOPOLOGY,
	FEATURE_CLOCKID,
	FEATURE_DIR_FORMAT,
	FEATURE_BPF_PROG_INFO,
	FEATURE_BPF_BTF,
	FEATURE_COMPRESSED,
	FEATURE_CPU_PMU_CAPS,
	FEATURE_CLOCK_DATA,
	FEATURE_HYBRID_TOPOLOGY,
	FEATURE_PMU_CAPS,
	FEATURE_CPU_DOMAIN_INFO, /* this one and those below are newer than perf 6.12 */
	FEATURE_E_MACHINE,
	FEATURE_CLN_SIZE,
	FEATURE_COUNT,
};

/* A RAW_EXTRA record starts with this magic number and a 32-bit kind, and may end with zeros. */
#define RAW_EXTRA_MAGIC 0x786670ffU /* "\xffpfx" */

enum extra_kind {
	EXTRA_START = 1,     /* the boot id. Promises an EXTRA_END. */
	EXTRA_VDSO,	     /* u32 size, a piece of the image */
	EXTRA_KERNEL_SYMBOL, /* u64 address, u64 size, u8 binding, name */
	EXTRA_JIT_NAME,	     /* u64 time, address and size; u32 pid; name; u64 interval; details */
	EXTRA_WATERMARK,     /* u64 time: no earlier record will follow */
	EXTRA_END,	     /* nothing: the recording is whole */
	EXTRA_JIT_READ,	     /* u64 time, u32 pid: its perf map was read */
	EXTRA_OVERFLOW,	     /* u64 time: a ring was full from then on */
	EXTRA_CHECKSUM,	     /* struct block_checksum, for the records that follow */
	EXTRA_VDSO32,	     /* like EXTRA_VDSO, for 32-bit programs */
};

struct raw_record {
	uint32_t type;
	uint16_t misc;
	bool swap;	    /* it is in the other byte order */
	struct bytes whole; /* with the header, and with any payload that lies outside its size */
	uint64_t offset;    /* in the input, or that of the compressed record around it */
	bool is_inflated;   /* it came out of a compressed record */
	bool is_in_place;   /* it is in a mapped file, and lasts as long as its reader */
};

/*
 * Reads the header at the start of `bytes`, and returns the size that it states. `whole` is
 * shorter than that if `bytes` is.
 */
static inline size_t raw_record_init(struct raw_record *record, struct bytes bytes, bool swap)
{
	struct cursor cursor = cursor_of(bytes, swap);
	uint64_t word = cursor_u64(&cursor);
	size_t size = (uint16_t)(UNLIKELY(swap) ? word : word >> 48);

	record->type = UNLIKELY(swap) ? word >> 32 : word;
	record->misc = UNLIKELY(swap) ? word >> 16 : word >> 32;
	record->swap = swap;
	record->whole = bytes_of(bytes.data, MIN(size, bytes.size));
	return size;
}

/* Takes the first of a run of records in this machine's byte order. False at their end. */
static inline bool raw_take_record(struct bytes *records, struct raw_record *record)
{
	if (raw_record_init(record, *records, false) < RAW_RECORD_HEADER_SIZE)
		return false;
	*records = bytes_of(records->data + record->whole.size, records->size - record->whole.size);
	return true;
}

static inline struct cursor raw_record_body(const struct raw_record *record)
{
	struct cursor cursor = cursor_of(record->whole, record->swap);

	cursor_skip(&cursor, RAW_RECORD_HEADER_SIZE);
	return cursor;
}

/* The kind of a RAW_EXTRA record, with `body` set to what follows it. 0 for any other record. */
static inline enum extra_kind raw_extra_kind(const struct raw_record *record, struct cursor *body)
{
	*body = raw_record_body(record);
	return record->type == RAW_EXTRA && cursor_u32(body) == RAW_EXTRA_MAGIC ? cursor_u32(body)
										: 0;
}

/* A string in a feature: its padded length, then the text. */
static inline struct bytes raw_string(struct cursor *cursor)
{
	return cursor_padded(cursor, cursor_u32(cursor));
}

/* perf's name for a type, without "PERF_RECORD_". NULL if pfx does not know the type. */
const char *raw_type_name(uint32_t type);
