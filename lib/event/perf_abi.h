/*
 * <linux/perf_event.h>, and what was added to it after RHEL 8's version, which is the oldest that
 * pfx builds with. Include this in its place, and define any newer constant here.
 *
 * The preprocessor cannot tell whether an enumerator exists, so those are always defined: the macro
 * hides the header's enumerator, if it has one, and the kernel's ABI fixes the value.
 */
#pragma once

#include <linux/perf_event.h>

/* Enumerators */
#define PERF_COUNT_SW_CGROUP_SWITCHES 11	/* Linux 5.13 */
#define PERF_RECORD_AUX_OUTPUT_HW_ID 21		/* 5.16 */
#define PERF_FORMAT_LOST (1U << 4)		/* 6.0 */
#define PERF_SAMPLE_BRANCH_PRIV_SAVE (1U << 18) /* 6.1 */
#define PERF_SAMPLE_BRANCH_COUNTERS (1U << 19)	/* 6.8 */

/* Macros */
#ifndef PERF_ATTR_SIZE_VER7 /* 5.13 */
#define PERF_ATTR_SIZE_VER7 128
#endif
