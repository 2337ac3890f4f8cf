/*
 * The interface between a filter and its host, pfx-filter or `perf script --dlfilter`. A filter
 * that is built against this header runs under both. pfx-dlfilter(7) explains it.
 */
#ifndef _LINUX_PERF_DLFILTER_H
#define _LINUX_PERF_DLFILTER_H

#include <linux/perf_event.h>
#include <linux/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PERF_DLFILTER_HAS_MACHINE_PID

/* For `flags`, which only decoded hardware traces set. */
enum {
	PERF_DLFILTER_FLAG_BRANCH = 0x1,
	PERF_DLFILTER_FLAG_CALL = 0x2,
	PERF_DLFILTER_FLAG_RETURN = 0x4,
	PERF_DLFILTER_FLAG_CONDITIONAL = 0x8,
	PERF_DLFILTER_FLAG_SYSCALLRET = 0x10,
	PERF_DLFILTER_FLAG_ASYNC = 0x20,
	PERF_DLFILTER_FLAG_INTERRUPT = 0x40,
	PERF_DLFILTER_FLAG_TX_ABORT = 0x80,
	PERF_DLFILTER_FLAG_TRACE_BEGIN = 0x100,
	PERF_DLFILTER_FLAG_TRACE_END = 0x200,
	PERF_DLFILTER_FLAG_IN_TX = 0x400,
	PERF_DLFILTER_FLAG_VMENTRY = 0x800,
	PERF_DLFILTER_FLAG_VMEXIT = 0x1000,
};

/* What was not recorded is 0, or all ones for pid, tid, cpu, time, id and stream_id. */
struct perf_dlfilter_sample {
	__u32 size; /* of this structure, which may grow */
	__u16 ins_lat, p_stage_cyc;
	__u64 ip;
	__s32 pid, tid;
	__u64 time; /* in nanoseconds */
	__u64 addr;
	__u64 id, stream_id;
	__u64 period;
	__u64 weight, transaction;
	__u64 insn_cnt, cyc_cnt;
	__s32 cpu;
	__u32 flags;
	__u64 data_src, phys_addr, data_page_size, code_page_size, cgroup;
	__u8 cpumode;		  /* PERF_RECORD_MISC_USER, _KERNEL and so on */
	__u8 addr_correlates_sym; /* resolve_addr() has an answer */
	__u16 misc;
	__u32 raw_size;
	const void *raw_data; /* a tracepoint's payload */
	__u64 brstack_nr;
	const struct perf_branch_entry *brstack;
	__u64 raw_callchain_nr;
	const __u64 *raw_callchain; /* innermost first, with the kernel's PERF_CONTEXT_ markers */
	const char *event;
	__s32 machine_pid, vcpu;
};

/* Where an address is. */
struct perf_dlfilter_al {
	__u32 size; /* set it before calling resolve_address() */
	__u32 symoff;
	const char *sym; /* NULL if unknown */
	__u64 addr;	 /* in user space, an offset in the file, as are the next two */
	__u64 sym_start, sym_end;
	const char *dso;  /* NULL where nothing is mapped */
	__u8 sym_binding; /* STB_LOCAL, STB_GLOBAL or STB_WEAK */
	__u8 is_64_bit, is_kernel_ip;
	__u32 buildid_size;
	__u8 *buildid;
	/* Only resolve_ip() fills these two. */
	__u8 filtered; /* the host's selections by thread, module or symbol will drop the sample */
	const char *comm;
	void *priv; /* the host's own */
};

/* A filter defines a variable `perf_dlfilter_fns` of this type, and the host fills it. */
struct perf_dlfilter_fns {
	const struct perf_dlfilter_al *(*resolve_ip)(void *ctx);
	const struct perf_dlfilter_al *(*resolve_addr)(void *ctx);
	char **(*args)(void *ctx, int *count);
	__s32 (*resolve_address)(void *ctx, __u64 address, struct perf_dlfilter_al *al);
	const __u8 *(*insn)(void *ctx, __u32 *length);
	const char *(*srcline)(void *ctx, __u32 *line);
	struct perf_event_attr *(*attr)(void *ctx);
	__s32 (*object_code)(void *ctx, __u64 address, void *buffer, __u32 size);
	/* Follows resolve_address(). It is NULL under perf before 6.6. */
	void (*al_cleanup)(void *ctx, struct perf_dlfilter_al *al);
	void *(*reserved[119])(void *);
};

/* A filter defines any of these. The two hooks return 0 to keep, 1 to drop, or less to fail. */
int start(void **data, void *ctx);
int stop(void *data, void *ctx);
int filter_event_early(void *data, const struct perf_dlfilter_sample *sample, void *ctx);
int filter_event(void *data, const struct perf_dlfilter_sample *sample, void *ctx);
const char *filter_description(const char **long_description);

#ifdef __cplusplus
}
#endif

#endif
