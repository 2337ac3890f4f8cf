#include "counters.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/ioctl.h>

#include "aliases.h"
#include "attach.h"
#include "closing.h"
#include "cpus.h"
#include "hotplug.h"
#include "opener.h"
#include "os/file.h"
#include "os/procfs.h"
#include "raw/writer.h"
#include "system_call.h"

/* The kernel numbers its events from 1 up, and never gets here. */
#define FIRST_PLACEHOLDER_ID (1ULL << 62)

/* What a counter has counted, and how many of its samples were lost. */
struct reading {
	uint64_t count, lost;
};

struct counters {
	struct recording recording;
	struct report *report;
	u32_vec online; /* at the start */
	ring_vec rings;
	struct opener *opener;
	counter_vec list;      /* Once all is open, only the descriptors of CPU-wide ones change. */
	VEC(int) context_pins; /* until all counters are enabled for good */
	size_t ended;	       /* how many of `list`, from the first on, have no task left */

	struct hotplug *hotplug; /* NULL unless some counters are CPU-wide */
	struct aliases *aliases;
	VEC(struct reading) replaced; /* by index in `list`: the sum of a counter's predecessors */
	struct error *hotplug_error;  /* the first failure to reopen a CPU */
	pthread_mutex_t lock;	      /* guards `enabled`, and the descriptors in `list` */
	enum counter_set enabled;
	bool was_suspended;	  /* If so, no exec will enable a counter any more. */
	atomic_bool was_reopened; /* see counters_take_reopening() */
	uint64_t resumed_at;	  /* see counters_take_resumption() */
};

static const struct selector *selector_of(const struct counters *counters,
					  const struct counter *counter)
{
	return &counters->recording.selectors->list.items[counter->instance.selector];
}

static struct error *choose_cpus(struct counters *counters)
{
	cpus_add_online(&counters->online);
	cpus_add_present(&counters->recording.cpus);
	vec_each(cpu, &counters->recording.settings->cpus)
		if (!cpu_list_has(&counters->online, *cpu))
			return error_usage("-C: CPU %u is not online", *cpu);
	return NULL;
}

/*
 * When a task hands the CPU to its child, the kernel may swap their event contexts. A member that
 * is opened then misses its leader, and a child that starts while they are enabled stays disabled.
 * One event that is not inherited prevents the swap.
 */
static void pin_context(struct counters *counters, pid_t task)
{
	struct perf_event_attr attr = idle_event();
	int fd = perf_event_open(&attr, task, -1, -1, 0);

	if (fd >= 0)
		vec_push(&counters->context_pins, fd);
}

static void unpin_contexts(struct counters *counters)
{
	vec_each(fd, &counters->context_pins)
		close(*fd);
	vec_release(&counters->context_pins);
}

/* The online CPUs go first, because fallbacks are decided there. */
static struct error *open_on_all_cpus(struct counters *counters, pid_t task, bool *has_ended)
{
	vec_each(cpu, &counters->online) {
		TRY(opener_open(counters->opener, task, *cpu, &counters->list, has_ended));
		if (*has_ended)
			return NULL;
	}
	vec_each(cpu, &counters->recording.cpus)
		if (!cpu_list_has(&counters->online, *cpu))
			TRY(opener_try(counters->opener, task, *cpu, &counters->list));
	return NULL;
}

static struct error *open_thread(void *context, pid_t tid, bool may_have_inherited)
{
	struct counters *counters = context;
	bool has_ended = false;

	counters->recording.may_count_twice |= may_have_inherited;
	pin_context(counters, tid);
	TRY(open_on_all_cpus(counters, tid, &has_ended));
	if (!has_ended)
		vec_push(&counters->recording.tids, tid);
	return NULL;
}

static struct error *open_bystander(void *context, pid_t tid, bool may_have_inherited)
{
	struct counters *counters = context;
	bool has_ended = false;

	vec_each(target, &counters->recording.tids)
		if (*target == (uint32_t)tid)
			return NULL;
	counters->recording.bystanders++;
	pin_context(counters, tid);
	return open_on_all_cpus(counters, tid, &has_ended);
}

/* The threads that -t leaves out can replace the code that the chosen ones run. */
static struct error *track_bystanders(struct counters *counters)
{
	AUTO(settings_release) struct settings processes = {};

	vec_each(tid, &counters->recording.settings->tids) {
		pid_t pid = procfs_process_of((pid_t)*tid);

		if (pid)
			vec_push(&processes.pids, pid);
	}
	opener_limit_to_tracker(counters->opener);
	return attach_to_threads(&processes, open_bystander, counters);
}

static int compare_instances(const void *left, const void *right)
{
	const struct instance *a = left, *b = right;

	return COMPARE(a->selector, b->selector) ?: COMPARE(a->id, b->id);
}

/* A counter or a selector that is not open yet gets an id too, since ids cannot be added later. */
static void describe(struct counters *counters)
{
	struct recording *recording = &counters->recording;
	AUTO_FREE bool *has_instance = xcalloc(recording->selectors->list.count, sizeof(bool));
	uint64_t placeholder = FIRST_PLACEHOLDER_ID;

	vec_each(counter, &counters->list) {
		counter->instance.id = counter->instance.id ?: placeholder++;
		has_instance[counter->instance.selector] = true;
		vec_push(&recording->instances, counter->instance);
	}
	for (size_t i = 0; i < recording->selectors->list.count; i++)
		if (!has_instance[i])
			vec_push(&recording->instances, (struct instance){ .id = placeholder++,
									   .selector = i,
									   .is_of_task = true });
	vec_sort(&recording->instances, compare_instances);
	for (size_t i = 0; i < recording->instances.count; i++)
		map_put(&recording->by_id, recording->instances.items[i].id, 0, i + 1);
}

/* A member of a group reads the whole group, in which it is found by its id. */
static struct reading read_counter(const struct counters *counters, const struct counter *counter)
{
	enum { COUNT, ID, LOST };
	uint64_t format = selector_of(counters, counter)->event.attr.read_format, id;
	size_t step = format & PERF_FORMAT_LOST ? 3 : 2;
	size_t capacity =
		1 +
		step * (format & PERF_FORMAT_GROUP ? counters->recording.selectors->list.count : 1);
	AUTO_FREE uint64_t *words = xcalloc(capacity, sizeof(uint64_t));

	if (counter->fd < 0 || ioctl(counter->fd, PERF_EVENT_IOC_ID, &id) ||
	    read(counter->fd, words, capacity * sizeof(uint64_t)) <= 0)
		return (struct reading){};
	for (size_t at = format & PERF_FORMAT_GROUP ? 1 : 0; at + step <= capacity; at += step)
		if (words[at + ID] == id)
			return (struct reading){ .count = words[at + COUNT],
						 .lost = step > LOST ? words[at + LOST] : 0 };
	return (struct reading){};
}

static void enable_some(const struct counters *counters, const counter_vec *list, bool are_internal)
{
	vec_each(counter, list) {
		const struct selector *selector = selector_of(counters, counter);

		if (counter->fd >= 0 && selector->event.attr.disabled &&
		    (!selector->event.attr.enable_on_exec || counters->was_suspended) &&
		    selector->is_internal == are_internal)
			ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
	}
}

/* Tracking starts first, so that no sample comes before the mapping that it is in. */
static void enable_list(const struct counters *counters, const counter_vec *list)
{
	if (counters->enabled >= TRACKING_COUNTERS)
		enable_some(counters, list, true);
	if (counters->enabled == ALL_COUNTERS)
		enable_some(counters, list, false);
}

/* Puts a reopened counter in the place of its predecessor. False if it has none. */
static bool replace_counter(struct counters *counters, const struct counter *fresh)
{
	vec_each(counter, &counters->list) {
		if (counter->instance.is_of_task || counter->instance.cpu != fresh->instance.cpu ||
		    counter->instance.selector != fresh->instance.selector)
			continue;
		struct reading last = read_counter(counters, counter);
		struct reading *sum = vec_slot(&counters->replaced, counter - counters->list.items);
		AUTO_CLOSE int old = counter->fd;

		sum->count += last.count;
		sum->lost += last.lost;
		aliases_add(counters->aliases, fresh->instance.id, counter->instance.id,
			    sum->count);
		pthread_mutex_lock(&counters->lock);
		counter->fd = fresh->fd;
		pthread_mutex_unlock(&counters->lock);
		return true;
	}
	return false;
}

/* A hotplug_handler. */
static void reopen_cpu(void *context, uint32_t cpu)
{
	struct counters *counters = context;
	AUTO_VEC counter_vec fresh = {};
	struct error *error = opener_try(counters->opener, ALL_TASKS, cpu, &fresh);

	vec_each(counter, &fresh) {
		const struct selector *selector = selector_of(counters, counter);

		/* The event of another kind of core is expected to fail. */
		if (counter->fd < 0 && !selector->core_type && !error)
			error = error_new("the kernel refused %s", selector->event.name);
		if (counter->fd >= 0 && !replace_counter(counters, counter))
			close(take_descriptor(&counter->fd));
	}
	/* Records are missing until the first new sample, and that must be known by its time. */
	counters->was_reopened = true;
	pthread_mutex_lock(&counters->lock);
	enable_list(counters, &fresh);
	pthread_mutex_unlock(&counters->lock);
	counters->was_reopened = true;
	counters->hotplug_error = error_first(
		counters->hotplug_error,
		error_context(error, "CPU %u came online, but was not fully recorded", cpu));
}

static bool has_cpu_wide_events(const struct recording *recording)
{
	vec_each(selector, &recording->selectors->list)
		if (selector_takes_all_tasks(selector))
			return true;
	return settings_target_cpus(recording->settings);
}

static struct error *open_targets(struct counters *counters)
{
	const struct recording *recording = &counters->recording;
	bool has_ended = false;

	if (recording->command)
		TRY(open_thread(counters, recording->command, false));
	if (settings_attach(recording->settings)) {
		TRY(attach_to_threads(recording->settings, open_thread, counters));
		if (!recording->tids.count)
			return error_new("cannot attach: no such process, or it has ended");
		TRY(track_bystanders(counters));
	}
	if (!has_cpu_wide_events(recording))
		return NULL;
	counters->hotplug = hotplug_create(&recording->cpus, &counters->online);
	return open_on_all_cpus(counters, ALL_TASKS, &has_ended);
}

struct error *counters_open(const struct settings *settings, struct selectors *selectors,
			    pid_t command, struct report *report, struct counters **result)
{
	struct counters *counters = *result = xcalloc(1, sizeof(*counters));

	*counters = (struct counters){
		.recording = { .settings = settings,
			       .selectors = selectors,
			       .command = settings_target_command(settings) ? command : 0 },
		.report = report,
		.aliases = aliases_create(&counters->recording),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	counters->opener = opener_create(&counters->recording, selectors, &counters->rings, report);
	raise_descriptor_limit();
	TRY(choose_cpus(counters));
	TRY(rings_open(&counters->rings, &counters->recording));
	TRY(open_targets(counters));
	TRY(opener_check_complete(counters->opener));
	describe(counters);
	return counters->hotplug ? hotplug_start(counters->hotplug, reopen_cpu, counters) : NULL;
}

void counters_close(struct counters *counters)
{
	if (!counters)
		return;
	hotplug_destroy(counters->hotplug);
	AUTO_CLOSE int last = defer_closing(&counters->list, counters->recording.selectors);

	vec_each(counter, &counters->list)
		close_descriptor(&counter->fd);
	opener_destroy(counters->opener);
	unpin_contexts(counters);
	rings_close(&counters->rings);
	aliases_destroy(counters->aliases);
	error_destroy(counters->hotplug_error);
	vec_release(&counters->list);
	vec_release(&counters->replaced);
	vec_release(&counters->online);
	vec_release(&counters->recording.cpus);
	vec_release(&counters->recording.tids);
	vec_release(&counters->recording.instances);
	map_release(&counters->recording.by_id);
	free(counters);
}

const struct recording *counters_recording(const struct counters *counters)
{
	return &counters->recording;
}

ring_vec *counters_rings(struct counters *counters)
{
	return &counters->rings;
}

/* The second round is for tasks that an unpinned task started during the first. */
void counters_enable(struct counters *counters, enum counter_set set)
{
	pthread_mutex_lock(&counters->lock);
	if (counters->was_suspended && set > counters->enabled)
		counters->resumed_at = clock_now(counters->recording.settings->clock);
	counters->enabled = set;
	for (int round = 0; round < 2; round++)
		enable_list(counters, &counters->list);
	pthread_mutex_unlock(&counters->lock);
	if (set == ALL_COUNTERS && !counters->recording.settings->control)
		unpin_contexts(counters);
}

void counters_suspend(struct counters *counters)
{
	pthread_mutex_lock(&counters->lock);
	counters->enabled = TRACKING_COUNTERS;
	counters->was_suspended = true;
	vec_each(counter, &counters->list) {
		const struct selector *selector = selector_of(counters, counter);

		/* The members of a group stop and start with their leader. */
		if (counter->fd >= 0 && selector->event.attr.disabled && !selector->is_internal)
			ioctl(counter->fd, PERF_EVENT_IOC_DISABLE, 0);
	}
	pthread_mutex_unlock(&counters->lock);
}

void counters_pause(struct counters *counters, size_t selector, bool pauses)
{
	pthread_mutex_lock(&counters->lock);
	vec_each(counter, &counters->list)
		if (counter->instance.selector == selector && counter->fd >= 0)
			ioctl(counter->fd, pauses ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE,
			      0);
	pthread_mutex_unlock(&counters->lock);
}

/* Whether the kernel refused the tasks' events on a CPU because it was offline at the start. */
static bool was_refused_while_offline(const struct counters *counters, uint32_t cpu)
{
	bool has_core_event = false, wants_core_event = false;

	vec_each(counter, &counters->list) {
		if (counter->instance.cpu != cpu || !counter->instance.is_of_task)
			continue;
		bool is_for_one_kind = selector_of(counters, counter)->core_type;

		if (counter->fd < 0 && !is_for_one_kind)
			return true;
		wants_core_event |= is_for_one_kind;
		has_core_event |= is_for_one_kind && counter->fd >= 0;
	}
	return wants_core_event && !has_core_event;
}

static void report_missed_cpus(const struct counters *counters)
{
	AUTO_VEC u32_vec online = {};

	cpus_add_online(&online);
	vec_each(cpu, &online)
		if (!cpu_list_has(&counters->online, *cpu) &&
		    (!cpu_list_has(&counters->recording.cpus, *cpu) ||
		     was_refused_while_offline(counters, *cpu)))
			report_notice(
				counters->report,
				"CPU %u came online, but its events could not be opened in advance, so its samples are missing: record again now that it is online",
				*cpu);
}

void counters_disable(struct counters *counters)
{
	hotplug_destroy(TAKE(counters->hotplug));
	vec_each(counter, &counters->list)
		if (counter->fd >= 0)
			ioctl(counter->fd, PERF_EVENT_IOC_DISABLE, 0);
	if (counters->hotplug_error)
		report_notice(counters->report, "%s", counters->hotplug_error->message);
	report_missed_cpus(counters);
}

static bool samples_tasks(const struct selectors *selectors)
{
	vec_each(selector, &selectors->list)
		if (!selector->is_internal &&
		    !selector_takes_all_tasks(&selectors->list.items[selector->leader]))
			return true;
	return false;
}

bool counters_have_ended(struct counters *counters)
{
	/* The tracker may follow threads that are not sampled. */
	bool ignores_tracker = samples_tasks(counters->recording.selectors);

	for (; counters->ended < counters->list.count; counters->ended++) {
		const struct counter *counter = &counters->list.items[counters->ended];

		if (!counter->instance.is_of_task || counter->fd < 0 ||
		    (ignores_tracker && selector_of(counters, counter)->is_internal))
			continue;
		struct pollfd watch = { .fd = counter->fd };

		if (poll(&watch, 1, 0) <= 0 || !(watch.revents & POLLHUP))
			return false;
	}
	return true;
}

bool counters_take_reopening(struct counters *counters)
{
	return atomic_exchange(&counters->was_reopened, false) &&
	       settings_target_cpus(counters->recording.settings);
}

uint64_t counters_take_resumption(struct counters *counters)
{
	uint64_t time = counters->resumed_at;

	counters->resumed_at = 0;
	return time;
}

void counters_restore_ids(struct counters *counters, struct buffer *records)
{
	aliases_apply(counters->aliases, records);
}

void counters_add_losses(const struct counters *counters, uint64_t time, struct buffer *out)
{
	for (size_t i = 0; i < counters->list.count; i++) {
		const struct counter *counter = &counters->list.items[i];
		const struct event *event = &selector_of(counters, counter)->event;

		if (!(event->attr.read_format & PERF_FORMAT_LOST))
			continue;
		uint64_t lost =
			read_counter(counters, counter).lost +
			(i < counters->replaced.count ? counters->replaced.items[i].lost : 0);

		if (!lost)
			continue;
		size_t start = raw_begin(out, PERF_RECORD_LOST_SAMPLES, 0);

		buffer_add_u64(out, lost);
		raw_add_trailer(event,
				&(struct raw_origin){ .cpu = (int32_t)counter->instance.cpu,
						      .time = time,
						      .id = counter->instance.id },
				out);
		raw_end(out, start);
	}
}
