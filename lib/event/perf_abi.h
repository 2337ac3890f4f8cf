/*
 * <linux/perf_event.h>, and what was added to it after Linux 5.10 and after RHEL 8, whose versions
 * are the oldest that pfx builds with. Include this in its place, and add anything newer here.
 *
 * The preprocessor cannot tell whether an enumerator exists, so those are always defined: the macro
 * hides the header's enumerator, if it has one, and the kernel's ABI fixes the value.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Enumerators, with the version of Linux that added each */
#define PERF_SAMPLE_DATA_PAGE_SIZE (1U << 22)	    /* 5.11 */
#define PERF_SAMPLE_CODE_PAGE_SIZE (1U << 23)	    /* 5.11 */
#define PERF_SAMPLE_WEIGHT_STRUCT (1U << 24)	    /* 5.12 */
#define PERF_COUNT_SW_CGROUP_SWITCHES 11	    /* 5.13 */
#define PERF_FORMAT_LOST (1U << 4)		    /* 6.0 */
#define PERF_SAMPLE_BRANCH_PRIV_SAVE (1U << 18)	    /* 6.1 */
#define PERF_SAMPLE_BRANCH_COUNTERS (1U << 19)	    /* 6.8 */
#define PERF_RECORD_CALLCHAIN_DEFERRED 22	    /* 6.19 */
#define PERF_CONTEXT_USER_DEFERRED ((uint64_t)-640) /* 6.19 */

/* Macros */
#ifndef PERF_SAMPLE_WEIGHT_TYPE /* 5.12 */
#define PERF_SAMPLE_WEIGHT_TYPE (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT)
#endif
#ifndef PERF_RECORD_MISC_MMAP_BUILD_ID /* 5.12 */
#define PERF_RECORD_MISC_MMAP_BUILD_ID (1 << 14)
#endif
#ifndef PERF_MEM_BLK_SHIFT /* 5.12 */
#define PERF_MEM_BLK_SHIFT 40
#define PERF_MEM_BLK_NA 0x01
#define PERF_MEM_BLK_DATA 0x02
#define PERF_MEM_BLK_ADDR 0x04
#endif
#ifndef PERF_PMU_TYPE_SHIFT /* 5.13 */
#define PERF_PMU_TYPE_SHIFT 32
#define PERF_HW_EVENT_MASK 0xffffffff
#endif
#ifndef PERF_ATTR_SIZE_VER7 /* 5.13 */
#define PERF_ATTR_SIZE_VER7 128
#endif
#ifndef PERF_MEM_HOPS_SHIFT /* 5.16 */
#define PERF_MEM_HOPS_SHIFT 43
#endif

/* Members of struct perf_event_attr, by the 64-bit word that holds them */
enum {
	ATTR_FLAGS = 5,	      /* the bit fields */
	ATTR_AUX_ACTION = 14, /* 6.13, in the upper half */
	ATTR_SIG_DATA = 15,   /* 5.13 */
	ATTR_CONFIG3 = 16,    /* 6.3 */
	ATTR_CONFIG4 = 17,    /* 6.19 */
};

/* Its newer bit fields, by their places in ATTR_FLAGS */
enum attr_flag {
	ATTR_BUILD_ID = 34,	   /* 5.12 */
	ATTR_INHERIT_THREAD = 35,  /* 5.13 */
	ATTR_DEFER_CALLCHAIN = 38, /* 6.19 */
};

/* `count` bits of a structure's 64-bit word, from bit `first` up. pfx's hosts are little-endian. */
static inline unsigned abi_bits(const void *structure, size_t word, int first, int count)
{
	uint64_t value;

	memcpy(&value, (const char *)structure + word * sizeof(value), sizeof(value));
	return value >> first & ((1U << count) - 1);
}

static inline bool attr_flag(const struct perf_event_attr *attr, enum attr_flag flag)
{
	return abi_bits(attr, ATTR_FLAGS, flag, 1);
}

static inline void attr_set_flag(struct perf_event_attr *attr, enum attr_flag flag, bool is_set)
{
	unsigned char *byte = (unsigned char *)attr + ATTR_FLAGS * sizeof(uint64_t) + flag / 8;

	*byte = (*byte & ~(1U << flag % 8)) | is_set << flag % 8;
}

/* The field mem_blk of union perf_mem_data_src, from Linux 5.12. */
static inline unsigned memory_blocked(union perf_mem_data_src source)
{
	return abi_bits(&source, 0, PERF_MEM_BLK_SHIFT, 3);
}

/* Its field mem_hops, from Linux 5.16. */
static inline unsigned memory_hops(union perf_mem_data_src source)
{
	return abi_bits(&source, 0, PERF_MEM_HOPS_SHIFT, 3);
}

/* The field spec of struct perf_branch_entry, from Linux 6.1. */
static inline unsigned branch_speculation(struct perf_branch_entry branch)
{
	return abi_bits(&branch, 2, 24, 2);
}

/* Its field new_type, from Linux 6.1. */
static inline unsigned branch_new_type(struct perf_branch_entry branch)
{
	return abi_bits(&branch, 2, 26, 4);
}
