#include "closing.h"

#include <linux/io_uring.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "event/call.h"

int defer_closing(const counter_vec *counters, const struct selectors *selectors)
{
	AUTO_VEC VEC(int) descriptors = {};

	/* A BPF program filters its tracepoint for every recorder, so it must go at once. */
	if (selectors->sources.count)
		return -1;
	/* Other tracepoints may be probes or in modules, which must be removable at once. */
	vec_each(counter, counters)
		if (counter->fd >= 0 &&
		    event_traces_syscalls(&selectors->list.items[counter->instance.selector].event))
			vec_push(&descriptors, counter->fd);
	if (!descriptors.count)
		return -1;
	int ring = (int)syscall(__NR_io_uring_setup, 1, &(struct io_uring_params){});

	if (ring >= 0)
		syscall(__NR_io_uring_register, ring, IORING_REGISTER_FILES, descriptors.items,
			descriptors.count);
	return ring;
}
