#include "os/perf_clock.h"

#include <linux/perf_event.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The event is for `pid` and `cpu`, as in perf_event_open(2). */
static uint64_t read_through_event(pid_t pid, int cpu)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.size = PERF_ATTR_SIZE_VER0,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.exclude_kernel = true,
		.comm = true,
		.sample_id_all = true,
	};
	AUTO_CLOSE int fd =
		(int)syscall(SYS_perf_event_open, &attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	size_t page = sysconf(_SC_PAGESIZE);
	struct perf_event_mmap_page *ring = mmap(NULL, 2 * page, PROT_READ, MAP_SHARED, fd, 0);
	char name[16] = "";

	if (ring == MAP_FAILED)
		return 0;
	/* Naming the thread, even as before, writes a record that ends with the time. */
	prctl(PR_GET_NAME, name);
	prctl(PR_SET_NAME, name);
	size_t end = ring->data_head;
	uint64_t time = end && end <= page ? load_u64((char *)ring + page + end - sizeof(time)) : 0;

	munmap(ring, 2 * page);
	return time;
}

/*
 * When no task has had an event for a second, opening one waits for an RCU grace period. An event
 * for a CPU does not, but it needs privileges, and it misses the record if this thread migrates.
 */
uint64_t perf_clock_now(void)
{
	return read_through_event(-1, sched_getcpu()) ?: read_through_event(0, -1);
}
