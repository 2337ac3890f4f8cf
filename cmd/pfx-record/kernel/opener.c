#include "opener.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include "../probes/bpf.h"
#include "base/cpu_list.h"
#include "fallback.h"
#include "os/procfs.h"
#include "refusal.h"

struct opener {
	const struct recording *recording;
	struct selectors *selectors;
	const ring_vec *rings;
	struct fallbacks fallbacks;
	VEC(bool) has_opened; /* by selector: its attributes are final */
	VEC(int) program_holders;
	bool is_limited_to_tracker;
};

/* The opening of all selectors for one task on one CPU. */
struct round {
	struct opener *opener;
	pid_t task;
	uint32_t cpu;
	bool is_tentative; /* see opener_try() */
	counter_vec *counters;
	u32_vec opened; /* by selector: an index in `counters`, plus one */
	bool has_task_ended;
};

/* Readers recognize a truncated call chain by its length, so they are told of an unusual limit. */
static void state_chain_limit(struct event *event)
{
	if (!event_samples(event, PERF_SAMPLE_CALLCHAIN) || event->attr.sample_max_stack)
		return;
	long long limit = kernel_setting("perf_event_max_stack", PERF_MAX_STACK_DEPTH);

	if (limit != PERF_MAX_STACK_DEPTH)
		event->attr.sample_max_stack = MIN(limit, UINT16_MAX);
}

struct opener *opener_create(const struct recording *recording, struct selectors *selectors,
			     const ring_vec *rings, struct report *report)
{
	struct opener *opener = xcalloc(1, sizeof(*opener));

	*opener = (struct opener){
		.recording = recording,
		.selectors = selectors,
		.rings = rings,
		.fallbacks = { .settings = recording->settings, .report = report },
	};
	vec_slot(&opener->has_opened, selectors->list.count);
	vec_each(selector, &selectors->list) {
		state_chain_limit(&selector->event);
		if (selector_takes_all_tasks(&selectors->list.items[selector->leader]))
			selector->event.attr.enable_on_exec = false;
		if (selector_takes_all_tasks(selector))
			selector->event.attr.inherit = false;
	}
	return opener;
}

void opener_destroy(struct opener *opener)
{
	if (!opener)
		return;
	vec_each(fd, &opener->program_holders)
		close(*fd);
	vec_release(&opener->program_holders);
	vec_release(&opener->has_opened);
	free(opener);
}

/* Whether the attributes name a kind of core, so that the kernel refuses them on any other. */
static bool names_core_type(const struct selector *selector)
{
	const struct perf_event_attr *attr = &selector->event.attr;

	return selector->core_type && (attr->type == selector->core_type ||
				       attr->config >> PERF_PMU_TYPE_SHIFT == selector->core_type);
}

/* An x86 core PMU does not list its offline CPUs, so there the kernel has to decide. */
static bool is_on_cpu(const struct round *round, const struct selector *selector)
{
	if (round->is_tentative && selector->is_uncore)
		return false; /* The kernel moves these from CPU to CPU by itself. */
	return !selector->has_own_cpus || cpu_list_has(&selector->cpus, round->cpu) ||
	       (round->is_tentative && names_core_type(selector));
}

/* The CPUs that -C leaves out still report tasks and mappings. */
static bool belongs(const struct round *round, const struct selector *selector)
{
	const struct settings *settings = round->opener->recording->settings;
	const struct selector *leader = &round->opener->selectors->list.items[selector->leader];

	if (!settings_target_cpus(settings) &&
	    (round->task == ALL_TASKS) != selector_takes_all_tasks(leader))
		return false;
	if (round->opener->is_limited_to_tracker && round->task != ALL_TASKS &&
	    !selector->event.attr.mmap)
		return false;
	return is_on_cpu(round, selector) && (!settings->cpus.count || selector->is_internal ||
					      cpu_list_has(&settings->cpus, round->cpu));
}

/*
 * The counter that leads a member's group on this CPU, or NULL. If the group was split by kind of
 * core, a member that runs on any core joins the part that is here.
 */
static const struct counter *find_leader(const struct round *round, const struct selector *member)
{
	const struct selectors *selectors = round->opener->selectors;
	const struct counter *found = NULL;
	size_t i = member->leader;

	do {
		if (round->opened.items[i] && selectors->list.items[i].leader == i)
			found = &round->counters->items[round->opened.items[i] - 1];
	} while ((!found || found->fd < 0) && !member->core_type && member->split_group &&
		 ++i < selectors->list.count &&
		 selectors->list.items[i].split_group == member->split_group);
	return found;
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

/*
 * A tracepoint has one list of programs, for all the events on it. An event of its own holds the
 * program there: in newer kernels, the end of a task that inherited the holder takes it off.
 */
static struct error *hold_program(const struct round *round, const struct selector *selector)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_TRACEPOINT,
					.size = sizeof(attr),
					.config = selector->event.attr.config,
					.disabled = true };
	int fd = perf_event_open(&attr, round->task, (int)round->cpu, -1, 0);

	if (fd >= 0)
		vec_push(&round->opener->program_holders, fd);
	if (fd < 0 ? errno == ESRCH
		   : !ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_descriptor_of(selector->program)) ||
			     errno == EEXIST)
		return NULL;
	return error_errno("cannot attach a BPF program to %s", selector->event.name);
}

static struct error *connect_counter(const struct opener *opener, struct counter *counter)
{
	struct instance *instance = &counter->instance;
	const struct selector *selector = &opener->selectors->list.items[instance->selector];
	const struct ring *ring =
		rings_find(opener->rings, opener->recording, &selector->event.attr, instance->cpu);
	const char *name = selector->event.name;

	if (ioctl(counter->fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) ||
	    ioctl(counter->fd, PERF_EVENT_IOC_ID, &instance->id))
		return errno == ESRCH ? NULL
				      : error_errno("cannot connect %s to its ring buffer", name);
	if (selector->filter && ioctl(counter->fd, PERF_EVENT_IOC_SET_FILTER, selector->filter))
		return explain_filter_refusal(selector, errno);
	if (selector->program && selector->event.attr.type != PERF_TYPE_TRACEPOINT &&
	    ioctl(counter->fd, PERF_EVENT_IOC_SET_BPF, bpf_descriptor_of(selector->program)))
		return error_errno("cannot attach a BPF program to %s", name);
	vec_each(source, &opener->selectors->sources)
		TRY(bpf_source_offer_event(*source, name, instance->cpu, counter->fd));
	return NULL;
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

/* Returns the descriptor, or a negated errno. */
static int open_first_time(struct opener *opener, size_t index, struct event_target target)
{
	struct selector *list = opener->selectors->list.items, *selector = &list[index];
	int fd = fallbacks_open(&opener->fallbacks, selector, &list[selector->leader], &target);

	if (fd >= 0 || fd == -ESRCH || !selector->is_in_weak_group || selector->leader == index)
		return fd;
	report_notice(opener->fallbacks.report,
		      "%s does not fit in its group, and is recorded apart", selector->event.name);
	leave_group(opener->selectors, index);
	target.group = -1;
	return fallbacks_open(&opener->fallbacks, selector, selector, &target);
}

static struct error *open_selector(struct round *round, size_t index)
{
	struct opener *opener = round->opener;
	const struct selector *selector = &opener->selectors->list.items[index];
	bool is_member = selector->leader != index;
	bool is_first = !opener->has_opened.items[index] && !round->is_tentative;
	const struct counter *leader = is_member ? find_leader(round, selector) : NULL;
	struct event_target target = { .pid = round->task,
				       .cpu = (int)round->cpu,
				       .group = leader ? leader->fd : -1 };
	AUTO_CLOSE int cgroup = -1;

	if (!belongs(round, selector) || (is_member && !leader))
		return NULL;
	if (selector->cgroup) {
		TRY(open_cgroup(selector->cgroup, &cgroup));
		target.pid = cgroup;
		target.flags = PERF_FLAG_PID_CGROUP;
	}
	if (is_first && selector->program && selector->event.attr.type == PERF_TYPE_TRACEPOINT)
		TRY(hold_program(round, selector));
	int fd = leader && leader->fd < 0 ? -ENODEV
		 : is_first		  ? open_first_time(opener, index, target)
					  : open_on_target(&selector->event.attr, &target);

	if (fd < 0 && !round->is_tentative) {
		/* A member gets ENODEV if the task has ended since its leader was opened. */
		round->has_task_ended =
			fd == -ESRCH ||
			(fd == -ENODEV && round->task != ALL_TASKS && is_member && !is_first);
		return round->has_task_ended
			       ? NULL
			       : explain_refusal(opener->recording->settings, selector, -fd);
	}
	vec_push(round->counters,
		 (struct counter){ .instance = { .selector = index,
						 .cpu = round->cpu,
						 .is_of_task = round->task != ALL_TASKS },
				   .fd = MAX(fd, -1) });
	round->opened.items[index] = round->counters->count;
	if (fd < 0)
		return NULL;
	opener->has_opened.items[index] = true;
	return connect_counter(opener, &vec_last(round->counters));
}

/* The leaders go first, because a member may join one that comes after it in the list. */
static struct error *run_round(struct round *round)
{
	const struct selectors *selectors = round->opener->selectors;
	struct error *error = NULL;

	vec_slot(&round->opened, selectors->list.count);
	for (int is_second_pass = 0; is_second_pass < 2; is_second_pass++)
		for (size_t i = 0; i < selectors->list.count && !error && !round->has_task_ended;
		     i++)
			if (is_second_pass ? !round->opened.items[i]
					   : selectors->list.items[i].leader == i)
				error = open_selector(round, i);
	vec_release(&round->opened);
	return error;
}

struct error *opener_open(struct opener *opener, pid_t task, uint32_t cpu, counter_vec *counters,
			  bool *has_ended)
{
	struct round round = { .opener = opener, .task = task, .cpu = cpu, .counters = counters };
	struct error *error = run_round(&round);

	*has_ended = round.has_task_ended;
	return error;
}

struct error *opener_try(struct opener *opener, pid_t task, uint32_t cpu, counter_vec *counters)
{
	return run_round(&(struct round){ .opener = opener,
					  .task = task,
					  .cpu = cpu,
					  .is_tentative = true,
					  .counters = counters });
}

void opener_limit_to_tracker(struct opener *opener)
{
	opener->is_limited_to_tracker = true;
}

struct error *opener_check_complete(const struct opener *opener)
{
	const struct selectors *selectors = opener->selectors;
	bool has_core_event = false;

	for (size_t i = 0; i < selectors->list.count; i++)
		has_core_event |= selectors->list.items[i].core_type && opener->has_opened.items[i];
	for (size_t i = 0; i < selectors->list.count; i++)
		if (!opener->has_opened.items[i] &&
		    !(selectors->list.items[i].core_type && has_core_event))
			return error_new(
				"cannot record %s: its PMU is on none of the CPUs that are recorded",
				selectors->list.items[i].event.name);
	return NULL;
}
