/*
 * For LD_PRELOAD: perf_event_open as on the machine that KERNEL names, which has a counter of
 * cycles. The software clock stands in for that.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

static int refusal(const char *kernel, const struct perf_event_attr *attr)
{
	if (!strcmp(kernel, "5.15") && (attr->read_format & PERF_FORMAT_LOST))
		return EINVAL;
	if (!strcmp(kernel, "imprecise") && attr->precise_ip)
		return EOPNOTSUPP;
	return !strcmp(kernel, "arm64-6.1") && attr->config >> 32 ? ENOENT : 0;
}

long syscall(long number, long first, long b, long c, long d, long e, long f)
{
	long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");

	if (number != SYS_perf_event_open)
		return real(number, first, b, c, d, e, f);
	struct perf_event_attr attr = *(struct perf_event_attr *)first;

	errno = refusal(getenv("KERNEL") ?: "", &attr);
	if (errno)
		return -1;
	if (attr.type == PERF_TYPE_HARDWARE) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_CPU_CLOCK;
		attr.precise_ip = 0;
	}
	return real(number, &attr, b, c, d, e, f);
}
