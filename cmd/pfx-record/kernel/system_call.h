/* perf_event_open(2), which the C library does not wrap. */
#pragma once

#include <errno.h>
#include <linux/perf_event.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The descriptor is closed on exec. */
static inline int perf_event_open(const struct perf_event_attr *attr, pid_t pid, int cpu, int group,
				  unsigned long flags)
{
	return (int)syscall(SYS_perf_event_open, attr, pid, cpu, group,
			    flags | PERF_FLAG_FD_CLOEXEC);
}

/* The arguments of perf_event_open() that say where an event is opened. */
struct event_target {
	pid_t pid; /* with PERF_FLAG_PID_CGROUP, the descriptor of a cgroup */
	int cpu, group;
	unsigned long flags;
};

/* Returns the descriptor, or a negated errno. */
static inline int open_on_target(const struct perf_event_attr *attr,
				 const struct event_target *target)
{
	int fd = perf_event_open(attr, target->pid, target->cpu, target->group, target->flags);

	return fd < 0 ? -errno : fd;
}

/* An event that counts nothing, and needs the least privilege. */
static inline struct perf_event_attr idle_event(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.size = sizeof(struct perf_event_attr),
		.config = PERF_COUNT_SW_DUMMY,
		.disabled = true,
		.exclude_kernel = true,
		.exclude_hv = true,
	};
}
