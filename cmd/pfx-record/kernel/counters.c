#include "counters.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "../probes/bpf.h"
#include "base/cpu_list.h"
#include "os/file.h"
#include "os/procfs.h"
#include "system_call.h"

enum { NO_TASK = -1 };

static struct error *choose_cpus(struct counters *counters)
{
	AUTO_FREE char *online = file_read_text("/sys/devices/system/cpu/online");
	AUTO_FREE char *all = xasprintf("0-%ld", sysconf(_SC_NPROCESSORS_ONLN) - 1);

	TRY(cpu_list_parse(&counters->cpus, online ?: all));
	vec_each(cpu, &counters->settings->cpus)
		if (!cpu_list_has(&counters->cpus, *cpu))
			return error_usage("-C: CPU %u is not among those online (%s)", *cpu,
					   online ?: all);
	return NULL;
}

/* Sized so that the recorder can be kept waiting for some 50 ms. */
static size_t usual_ring_size(const struct counters *counters)
{
	size_t size = 512 * KIB, all_rings = 256 * MIB;

	vec_each(selector, &counters->selectors->list) {
		const struct perf_event_attr *attr = &selector->event.attr;

		if (attr->sample_stack_user)
			size = MAX(size, attr->sample_stack_user > 8 * KIB ? 16 * MIB : 4 * MIB);
		else if (!selector->is_internal && (!attr->freq || attr->sample_freq > 10000))
			size = MAX(size, 4 * MIB);
	}
	while (size > 512 * KIB && size * counters->cpus.count > all_rings)
		size /= 2;
	return size;
}

static void close_rings(struct counters *counters)
{
	vec_each(ring, &counters->rings)
		ring_close(ring);
	counters->rings.count = 0;
}

/* Where locked memory is short, the size that nobody asked for is halved until it fits. */
static struct error *open_rings(struct counters *counters)
{
	const struct settings *settings = counters->settings;
	size_t size = settings->ring_size ?: usual_ring_size(counters),
	       count = counters->cpus.count;

	vec_each(selector, &counters->selectors->list)
		if (selector->event.attr.write_backward)
			count = 2 * counters->cpus.count;
	while (counters->rings.count < count) {
		size_t i = counters->rings.count;
		struct ring *ring = vec_add(&counters->rings);

		if (!ring_open(ring, counters->cpus.items[i % counters->cpus.count],
			       settings->clock, i >= counters->cpus.count, size))
			return explain_refusal(settings, NULL, errno);
		if (ring_map(ring))
			continue;
		if (settings->ring_size || size <= 128 * KIB)
			return explain_ring_refusal(size, count, errno);
		close_rings(counters);
		size /= 2;
	}
	return NULL;
}

static struct error *open_cgroup(const char *name, int *fd)
{
	AUTO_FREE char *root = procfs_cgroup_root();

	if (!root)
		return error_new(
			"cannot record the cgroup %s: no cgroup file system with perf_event is mounted",
			name);
	AUTO_FREE char *path =
		starts_with(name, root) ? xstrdup(name) : xasprintf("%s/%s", root, name);

	*fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return *fd < 0 ? error_errno("cannot record the cgroup %s: %s", name, path) : NULL;
}

/* Whether a selector is opened for this task and CPU. Tasks are followed on all of them. */
static bool belongs(const struct counters *counters, const struct selector *selector, pid_t task,
		    uint32_t cpu)
{
	const struct selector *leader = &counters->selectors->list.items[selector->leader];
	const u32_vec *chosen = &counters->settings->cpus;

	if (!settings_target_cpus(counters->settings) &&
	    (task == NO_TASK) != selector_takes_all_tasks(leader))
		return false;
	for (size_t i = 0; i < MAX(leader->event.group_size, 1); i++)
		if (leader[i].has_own_cpus && !cpu_list_has(&leader[i].cpus, cpu))
			return false;
	return !chosen->count || cpu_list_has(chosen, cpu) || selector->is_internal;
}

static struct error *connect_counter(struct counters *counters, struct counter *counter,
				     const struct ring *ring)
{
	const struct selector *selector = &counters->selectors->list.items[counter->selector];
	const char *name = selector->event.name;

	counters->has_opened.items[counter->selector] = true;
	if (ioctl(counter->fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) ||
	    ioctl(counter->fd, PERF_EVENT_IOC_ID, &counter->id))
		return errno == ESRCH ? NULL
				      : error_errno("cannot connect %s to its ring buffer", name);
	map_put(&counters->by_id, counter->id, 0, counters->list.count);
	if (selector->filter && ioctl(counter->fd, PERF_EVENT_IOC_SET_FILTER, selector->filter))
		return explain_filter_refusal(selector, errno);
	if (selector->program && selector->event.attr.type != PERF_TYPE_TRACEPOINT &&
	    ioctl(counter->fd, PERF_EVENT_IOC_SET_BPF, bpf_descriptor_of(selector->program)))
		return error_errno("cannot attach a BPF program to %s", name);
	vec_each(source, &counters->selectors->sources)
		TRY(bpf_source_offer_event(*source, name, counter->cpu, counter->fd));
	return NULL;
}

/*
 * A tracepoint has one list of programs, for all the events on it. An event of its own holds the
 * program there: in newer kernels, the end of a task that inherited the holder takes it off.
 */
static struct error *hold_program(struct counters *counters, const struct selector *selector,
				  pid_t task, uint32_t cpu)
{
	struct perf_event_attr attr = { PERF_TYPE_TRACEPOINT, sizeof(attr),
					selector->event.attr.config, .disabled = true };
	int fd = perf_event_open(&attr, task, (int)cpu, -1, 0);

	if (fd >= 0)
		vec_push(&counters->program_holders, fd);
	if (fd < 0 ? errno == ESRCH
		   : !ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_descriptor_of(selector->program)) ||
			     errno == EEXIST)
		return NULL;
	return error_errno("cannot attach a BPF program to %s", selector->event.name);
}

/* Takes a member out of its group, along with those after it. */
static void leave_group(struct selectors *selectors, size_t first)
{
	size_t leader = selectors->list.items[first].leader;

	for (size_t i = first;
	     i < selectors->list.count && selectors->list.items[i].leader == leader; i++) {
		struct selector *member = &selectors->list.items[i];

		member->leader = i;
		member->event.attr.disabled = true;
		member->event.attr.enable_on_exec =
			selectors->list.items[leader].event.attr.enable_on_exec;
	}
	selectors_count_groups(selectors);
}

/*
 * Readers know a cut call chain by its length, so they are told if the limit is not
 * the usual one.
 */
static void state_chain_limit(struct event *event)
{
	long long limit = kernel_setting("perf_event_max_stack", PERF_MAX_STACK_DEPTH);

	if (event_samples(event, PERF_SAMPLE_CALLCHAIN) && !event->attr.sample_max_stack &&
	    limit != PERF_MAX_STACK_DEPTH)
		event->attr.sample_max_stack = MIN(limit, UINT16_MAX);
}

/* Opens one counter, and sets `fd` to it: to -1 if the task has ended. */
static struct error *open_counter(struct counters *counters, size_t index, pid_t task, size_t place,
				  int leader, int *fd)
{
	struct selector *selector = &counters->selectors->list.items[index];
	uint32_t cpu = counters->cpus.items[place];
	AUTO_CLOSE int cgroup = -1;

	if (selector->cgroup)
		TRY(open_cgroup(selector->cgroup, &cgroup));
	if (selector->program && selector->event.attr.type == PERF_TYPE_TRACEPOINT &&
	    !counters->has_opened.items[index])
		TRY(hold_program(counters, selector, task, cpu));
	if (!counters->has_opened.items[index])
		state_chain_limit(&selector->event);
	if (task == NO_TASK)
		selector->event.attr.enable_on_exec = false;
	if (selector_takes_all_tasks(selector))
		selector->event.attr.inherit = false;
	while ((*fd = perf_event_open(&selector->event.attr, selector->cgroup ? cgroup : task,
				      (int)cpu, selector->leader == index ? -1 : leader,
				      selector->cgroup ? PERF_FLAG_PID_CGROUP : 0)) < 0) {
		int cause = errno;

		/* The second is what a member gets if the task has ended since its leader was
		 * opened. */
		if (cause == ESRCH ||
		    (cause == ENODEV && task != NO_TASK && selector->leader != index &&
		     counters->has_opened.items[index]))
			return NULL;
		if (!counters->has_opened.items[index] &&
		    fall_back(&counters->fallbacks, selector,
			      &counters->selectors->list.items[selector->leader], cause))
			continue;
		if (!selector->is_in_weak_group || selector->leader == index ||
		    counters->has_opened.items[index])
			return explain_refusal(counters->settings, selector, cause);

		report_notice(counters->fallbacks.report,
			      "%s does not fit in its group, and is recorded apart",
			      selector->event.name);
		leave_group(counters->selectors, index);
	}
	vec_push(&counters->list,
		 (struct counter){ *fd, index, cpu, .is_of_task = task != NO_TASK });
	return connect_counter(counters, &vec_last(&counters->list),
			       &counters->rings.items[place + (selector->event.attr.write_backward
								       ? counters->cpus.count
								       : 0)]);
}

/*
 * When a task hands the CPU to its child, the kernel may swap their events. A member that is
 * opened then misses its leader, and a child that starts while they are enabled stays disabled.
 * It never swaps those of a task that has an event that is not inherited.
 */
static void anchor_events(struct counters *counters, pid_t task)
{
	struct perf_event_attr attr = idle_event();
	int fd = task == NO_TASK ? -1 : perf_event_open(&attr, task, -1, -1, 0);

	if (fd >= 0)
		vec_push(&counters->anchors, fd);
}

static void close_descriptors(descriptor_vec *descriptors)
{
	vec_each(fd, descriptors)
		close(*fd);
	vec_release(descriptors);
}

static struct error *open_for(struct counters *counters, pid_t task)
{
	const struct selectors *selectors = counters->selectors;

	anchor_events(counters, task);
	for (size_t place = 0; place < counters->cpus.count; place++) {
		int leader = -1, fd;

		for (size_t index = 0; index < selectors->list.count; index++) {
			if (!belongs(counters, &selectors->list.items[index], task,
				     counters->cpus.items[place]))
				continue;
			TRY(open_counter(counters, index, task, place, leader, &fd));
			if (fd < 0)
				return NULL;
			leader = selectors->list.items[index].leader == index ? fd : leader;
		}
	}
	if (task != NO_TASK)
		vec_push(&counters->tids, task);
	return NULL;
}

/*
 * A thread that starts meanwhile inherits counters only if its creator has them by then. So the
 * threads are listed again until there is no new one, and those that got both are sorted out later.
 */
static struct error *attach(struct counters *counters)
{
	enum { PASSES_MAX = 10 };
	const struct settings *settings = counters->settings;
	AUTO(map_release) struct map met = {};
	AUTO_VEC u32_vec tids = {};

	for (size_t pass = 0, before = SIZE_MAX; pass < PASSES_MAX && met.count != before; pass++) {
		before = met.count;
		tids.count = 0;
		vec_each(pid, &settings->pids)
			if (!procfs_add_threads((pid_t)*pid, &tids) && !pass)
				return error_new("cannot attach to %u: no such process", *pid);
		vec_each(tid, &settings->tids) {
			if (!pass && !procfs_process_of((pid_t)*tid))
				return error_new("cannot attach to %u: no such thread", *tid);
			vec_push(&tids, *tid);
		}
		vec_each(tid, &tids) {
			if (map_get(&met, *tid, 0))
				continue;
			map_put(&met, *tid, 0, true);
			counters->may_count_twice |= pass || settings->pids.count > 1;
			TRY(open_for(counters, (pid_t)*tid));
		}
	}
	return counters->tids.count ? NULL
				    : error_new("cannot attach: no such process, or it has ended");
}

static void raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (!getrlimit(RLIMIT_NOFILE, &limit))
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

struct error *counters_open(struct counters *counters, const struct settings *settings,
			    struct selectors *selectors, pid_t command, struct report *report)
{
	*counters = (struct counters){ settings, selectors, { settings, report } };
	vec_slot(&counters->has_opened, selectors->list.count);
	raise_descriptor_limit();
	TRY(choose_cpus(counters));
	TRY(open_rings(counters));
	if (settings_attach(settings))
		TRY(attach(counters));
	else if (settings_target_command(settings))
		TRY(open_for(counters, command));
	TRY(open_for(counters, NO_TASK));
	for (size_t i = 0; i < selectors->list.count; i++)
		if (!counters->has_opened.items[i])
			return error_new(
				"cannot record %s: its PMU is on none of the CPUs that are recorded",
				selectors->list.items[i].event.name);
	counters->recording = (struct recording){ settings,
						  selectors,
						  counters->cpus,
						  counters->tids,
						  counters->may_count_twice,
						  .by_id = counters->by_id };
	vec_each(counter, &counters->list)
		vec_push(&counters->recording.instances,
			 (struct instance){ counter->id, counter->selector, counter->cpu,
					    counter->is_of_task });
	return NULL;
}

void counters_close(struct counters *counters)
{
	vec_release(&counters->recording.instances);
	vec_each(counter, &counters->list)
		close(counter->fd);
	close_descriptors(&counters->program_holders);
	close_descriptors(&counters->anchors);
	close_rings(counters);
	vec_release(&counters->list);
	vec_release(&counters->rings);
	vec_release(&counters->cpus);
	vec_release(&counters->tids);
	vec_release(&counters->has_opened);
	map_release(&counters->by_id);
}

static void enable_those(const struct counters *counters, bool are_internal)
{
	vec_each(counter, &counters->list) {
		const struct selector *selector =
			&counters->selectors->list.items[counter->selector];

		if (selector->event.attr.disabled && !selector->event.attr.enable_on_exec &&
		    selector->is_internal == are_internal)
			ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
	}
}

/*
 * Tracking starts first, so that no sample comes before the mapping that it is in. The second round
 * is for what a task without an anchor started during the first.
 */
void counters_enable(struct counters *counters, enum counter_set set)
{
	for (int round = 0; round < 2; round++) {
		enable_those(counters, true);
		if (set == ALL_COUNTERS)
			enable_those(counters, false);
	}
	if (set == ALL_COUNTERS)
		close_descriptors(&counters->anchors);
}

void counters_disable(const struct counters *counters)
{
	vec_each(counter, &counters->list)
		ioctl(counter->fd, PERF_EVENT_IOC_DISABLE, 0);
}

bool counters_have_ended(struct counters *counters)
{
	for (; counters->ended < counters->list.count; counters->ended++) {
		const struct counter *counter = &counters->list.items[counters->ended];
		struct pollfd watch = { counter->fd };

		if (counter->is_of_task && (poll(&watch, 1, 0) <= 0 || !(watch.revents & POLLHUP)))
			return false;
	}
	return true;
}

uint64_t counters_lost(const struct counters *counters, const struct counter *counter)
{
	enum { VALUE, ID, LOST, WORDS };
	const struct selector *list = counters->selectors->list.items;
	const struct selector *selector = &list[counter->selector];
	uint64_t format = selector->event.attr.read_format;
	AUTO_VEC u64_vec words = {};
	/* A group has its number of members first, and then the words of each. */
	size_t own =
		format & PERF_FORMAT_GROUP ? 1 + WORDS * (counter->selector - selector->leader) : 0;

	vec_slot(&words, WORDS * (size_t)MAX(list[selector->leader].event.group_size, 1));
	if (!(format & PERF_FORMAT_LOST) ||
	    read(counter->fd, words.items, words.count * sizeof(uint64_t)) <= 0)
		return 0;
	return words.items[own + LOST];
}
