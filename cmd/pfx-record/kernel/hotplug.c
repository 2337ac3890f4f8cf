#include "hotplug.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "cpus.h"
#include "os/thread.h"
#include "system_call.h"

enum { INTERVAL_MS = 50 };

/*
 * A group of two events that count nothing. When a CPU goes offline the kernel breaks up its
 * groups, so the group's size shows even an absence that was too short to be seen in sysfs. The
 * group is disabled, and reading it therefore does not interrupt the CPU.
 */
struct sentinel {
	uint32_t cpu;
	int leader, member; /* -1 while the CPU is offline */
};

struct hotplug {
	VEC(struct sentinel) sentinels;
	hotplug_handler *handle;
	void *context;
	int stop; /* an eventfd, or -1 */
	struct os_thread thread;
};

static void close_sentinel(struct sentinel *sentinel)
{
	close_descriptor(&sentinel->member);
	close_descriptor(&sentinel->leader);
}

static bool open_sentinel(struct sentinel *sentinel)
{
	struct perf_event_attr attr = idle_event();

	attr.read_format = PERF_FORMAT_GROUP;
	sentinel->leader = perf_event_open(&attr, -1, (int)sentinel->cpu, -1, 0);
	if (sentinel->leader >= 0)
		sentinel->member =
			perf_event_open(&attr, -1, (int)sentinel->cpu, sentinel->leader, 0);
	return sentinel->member >= 0;
}

static bool is_intact(const struct sentinel *sentinel)
{
	uint64_t words[3]; /* the number of events, and their counts */

	return sentinel->member >= 0 &&
	       read(sentinel->leader, words, sizeof(words)) == sizeof(words);
}

struct hotplug *hotplug_create(const u32_vec *cpus, const u32_vec *online)
{
	struct hotplug *hotplug = xcalloc(1, sizeof(*hotplug));

	hotplug->stop = -1;
	vec_each(cpu, cpus) {
		vec_push(&hotplug->sentinels,
			 (struct sentinel){ .cpu = *cpu, .leader = -1, .member = -1 });
		if (cpu_list_has(online, *cpu))
			open_sentinel(&vec_last(&hotplug->sentinels));
	}
	return hotplug;
}

static void check_cpus(struct hotplug *hotplug)
{
	AUTO_VEC u32_vec online = {};

	vec_each(sentinel, &hotplug->sentinels) {
		if (is_intact(sentinel))
			continue;
		close_sentinel(sentinel);
		if (!online.count)
			cpus_add_online(&online);
		if (cpu_list_has(&online, sentinel->cpu) && open_sentinel(sentinel))
			hotplug->handle(hotplug->context, sentinel->cpu);
	}
}

static void *watch(void *context)
{
	struct hotplug *hotplug = context;

	while (poll(&(struct pollfd){ .fd = hotplug->stop, .events = POLLIN }, 1, INTERVAL_MS) <= 0)
		check_cpus(hotplug);
	return NULL;
}

struct error *hotplug_start(struct hotplug *hotplug, hotplug_handler *handle, void *context)
{
	hotplug->handle = handle;
	hotplug->context = context;
	hotplug->stop = eventfd(0, EFD_CLOEXEC);
	if (hotplug->stop < 0 || !os_thread_try_start(&hotplug->thread, watch, hotplug))
		return error_errno("cannot watch for CPUs that come online");
	return NULL;
}

void hotplug_destroy(struct hotplug *hotplug)
{
	if (!hotplug)
		return;
	if (hotplug->thread.is_running)
		eventfd_write(hotplug->stop, 1);
	os_thread_join(&hotplug->thread);
	close_descriptor(&hotplug->stop);
	vec_each(sentinel, &hotplug->sentinels)
		close_sentinel(sentinel);
	vec_release(&hotplug->sentinels);
	free(hotplug);
}
