/*
 * For LD_PRELOAD: perf_event_open as on a machine with a PMU, whose counters the software clock
 * stands in for. KERNEL lists, in any order, the words below that describe the machine. The
 * refusals follow the kernel's source, which each function names.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

/* The types of the PMUs of CPU 0 and CPU 1, on a machine with two kinds of core. */
enum { BIG = 8, LITTLE = 9 };

enum { FORMAT_LOST = 1 << 4, FLAGS_WORD = 5 };
#define INHERIT_THREAD (1ULL << 35)

static bool is(const char *word)
{
	return strstr(getenv("KERNEL") ?: "", word);
}

static bool is_hardware(const struct perf_event_attr *attr)
{
	return attr->type == PERF_TYPE_HARDWARE || attr->type == BIG || attr->type == LITTLE;
}

/* kernel/events/core.c: perf_copy_attr() and perf_event_alloc() */
static int core_refusal(const struct perf_event_attr *attr)
{
	if ((is("5.12") || is("5.15")) && (attr->read_format & FORMAT_LOST))
		return EINVAL;
	if (is("5.12") && (((const __u64 *)attr)[FLAGS_WORD] & INHERIT_THREAD))
		return EINVAL;
	if ((is("5.15") || is("6.1")) && attr->inherit && (attr->sample_type & PERF_SAMPLE_READ))
		return EINVAL;
	return 0;
}

/*
 * x86_pmu_event_init() and, in drivers/perf/arm_pmu.c, armpmu_event_init() refuse a CPU of the
 * other kind, but not an event for any CPU. Before Linux 6.6, perf_init_event() refuses an extended
 * type on arm64, whose PMUs lack PERF_PMU_CAP_EXTENDED_HW_TYPE.
 */
static int hybrid_refusal(const struct perf_event_attr *attr, int cpu)
{
	unsigned pmu = attr->type == PERF_TYPE_HARDWARE ? attr->config >> 32 : attr->type;

	if (is("arm64-6.1") && attr->config >> 32)
		return ENOENT;
	return pmu && cpu != -1 && pmu != (cpu ? LITTLE : BIG) ? ENOENT : 0;
}

/*
 * arch/x86/events/amd/ibs.c: forward_event_to_ibs() takes precise cycles up to level 2, and hands
 * them to a PMU with PERF_PMU_CAP_NO_EXCLUDE.
 */
static int amd_refusal(const struct perf_event_attr *attr)
{
	if (!attr->precise_ip)
		return 0;
	if (attr->precise_ip > 2)
		return EOPNOTSUPP;
	if (attr->config != PERF_COUNT_HW_CPU_CYCLES)
		return ENOENT;
	return attr->exclude_user || attr->exclude_kernel || attr->exclude_hv ||
			       attr->exclude_idle || attr->exclude_host || attr->exclude_guest
		       ? EINVAL
		       : 0;
}

static int driver_refusal(const struct perf_event_attr *attr, int cpu)
{
	if (hybrid_refusal(attr, cpu))
		return hybrid_refusal(attr, cpu);
	/* arch/x86/events/core.c: x86_pmu_hw_config(), without PEBS */
	if (is("imprecise") && attr->precise_ip)
		return EOPNOTSUPP;
	/* drivers/perf/apple_m1_cpu_pmu.c: m1_pmu_set_event_filter() */
	if (is("apple") && !attr->exclude_guest)
		return EOPNOTSUPP;
	return is("amd") ? amd_refusal(attr) : 0;
}

long syscall(long number, long first, long pid, long cpu, long group, long flags, long last)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");

	if (number != SYS_perf_event_open)
		return real(number, first, pid, cpu, group, flags, last);
	struct perf_event_attr attr = *(struct perf_event_attr *)first;

	errno = core_refusal(&attr) ?: is_hardware(&attr) ? driver_refusal(&attr, (int)cpu) : 0;
	if (errno)
		return -1;
	if (is_hardware(&attr)) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_CPU_CLOCK;
		attr.precise_ip = 0;
	}
	return real(number, &attr, pid, cpu, group, flags, last);
}
