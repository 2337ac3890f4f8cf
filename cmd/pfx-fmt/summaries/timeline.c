#include "timeline.h"

#include "../trace/trace_text.h"
#include "event/call.h"
#include "event/thread_state.h"
#include "machine/id_table.h"

/* What becomes of the samples of one event of the catalog. */
struct role {
	bool is_known, gives_ticks;
	enum marker_kind kind;
	uint32_t name;			   /* of its markers */
	const struct trace_field *syscall; /* that has a better name for each, or NULL */
};

struct timeline {
	struct printer *printer;
	struct profile *profile;
	struct timeline_contents contents;

	uint32_t main_event; /* that gives the ticks, or 0 */
	VEC(struct role) roles;
	struct trace_text *trace;
	bool has_noticed_sums;

	struct map tracks_by_task;  /* an index plus one, by host, pid and tid */
	u32_table tracks_by_thread; /* the same by the catalog's id */
	struct id_index stack_ids;
	u32_vec last_path; /* the stacks from the root to the last one, to spare most lookups */
};

struct timeline *timeline_create(struct printer *printer, struct profile *profile)
{
	struct timeline *timeline = xcalloc(1, sizeof(*timeline));

	*timeline = (struct timeline){ .printer = printer,
				       .profile = profile,
				       .contents = { .start = NO_TIME, .interval = NS_PER_MS },
				       .trace = trace_text_create(printer) };
	vec_add(&timeline->contents.stacks);
	return timeline;
}

void timeline_destroy(struct timeline *timeline)
{
	if (!timeline)
		return;
	vec_each(track, &timeline->contents.tracks) {
		vec_release(&track->ticks);
		vec_release(&track->markers);
		buffer_release(&track->texts);
	}
	vec_release(&timeline->contents.tracks);
	vec_release(&timeline->contents.stacks);
	strings_release(&timeline->contents.names);
	vec_release(&timeline->roles);
	trace_text_destroy(timeline->trace);
	map_release(&timeline->tracks_by_task);
	id_table_release(&timeline->tracks_by_thread);
	id_index_release(&timeline->stack_ids);
	vec_release(&timeline->last_path);
	free(timeline);
}

void timeline_take_event(struct timeline *timeline, uint32_t id)
{
	vec_slot(&timeline->roles, id)->is_known = false;
	trace_text_forget(timeline->trace, id);
}

static enum marker_kind marker_kind_of(const struct event *event)
{
	if (event_thread_state(event) == THREAD_BLOCKED)
		return MARKER_BLOCKED;
	if (event_thread_state(event) == THREAD_PREEMPTED)
		return MARKER_PREEMPTED;
	return event_has_durations(event) ? MARKER_CALL : MARKER_EVENT;
}

static enum tick_unit unit_of(const struct event *event)
{
	if (event_is_clock(event))
		return TICKS_OF_NANOSECONDS;
	return event_is_cycles(event) ? TICKS_OF_CYCLES : TICKS_OF_EVENTS;
}

static bool can_give_ticks(const struct event *event)
{
	return marker_kind_of(event) == MARKER_EVENT && event->attr.type != PERF_TYPE_TRACEPOINT &&
	       !event_is_software(event, PERF_COUNT_SW_DUMMY) &&
	       !event_is_software(event, PERF_COUNT_SW_BPF_OUTPUT);
}

static void choose_main_event(struct timeline *timeline)
{
	const struct catalog *catalog = timeline->printer->catalog;
	struct timeline_contents *contents = &timeline->contents;

	for (uint32_t id = 1; id < catalog_event_end(catalog) && !contents->unit; id++) {
		const struct event *event = catalog_event(catalog, id);

		if (!can_give_ticks(event) || (timeline->main_event && !unit_of(event)))
			continue;
		timeline->main_event = id;
		contents->unit = unit_of(event);
		if (event->attr.freq && event->attr.sample_freq)
			contents->interval = NS_PER_SECOND / event->attr.sample_freq ?: 1;
		else if (contents->unit == TICKS_OF_NANOSECONDS && event->attr.sample_period)
			contents->interval = event->attr.sample_period;
	}
}

/* Whether it counts what the main event does, on another host or on another kind of core. */
static bool is_counterpart(const struct event *event, const struct event *main)
{
	if (event->host != main->host)
		return !strcmp(event->name, main->name);
	return event->attr.type == PERF_TYPE_HARDWARE && main->attr.type == PERF_TYPE_HARDWARE &&
	       (uint32_t)event->attr.config == (uint32_t)main->attr.config &&
	       event->attr.config != main->attr.config;
}

static bool is_wait(enum marker_kind kind)
{
	return kind == MARKER_BLOCKED || kind == MARKER_PREEMPTED;
}

/* perf records only some of the waits, which would not add up to a thread's life. */
static bool has_all_waits(const struct catalog *catalog)
{
	for (uint32_t id = 1; id < catalog_event_end(catalog); id++)
		if (event_thread_state(catalog_event(catalog, id)) == THREAD_PREEMPTED)
			return true;
	return false;
}

static uint32_t add_name(struct timeline *timeline, const char *name)
{
	return strings_add(&timeline->contents.names, bytes_of_string(name));
}

static NEVER_INLINE void learn_role(struct timeline *timeline, uint32_t id)
{
	const struct catalog *catalog = timeline->printer->catalog;
	const struct event *event = catalog_event(catalog, id);
	const struct tracepoint *tracepoint =
		event_has_syscalls(event) ? printer_tracepoint(timeline->printer, id) : NULL;
	struct role role = { .is_known = true,
			     .kind = marker_kind_of(event),
			     .syscall =
				     tracepoint ? tracepoint_field(tracepoint, "syscall") : NULL };

	if (!timeline->main_event)
		choose_main_event(timeline);
	if (is_wait(role.kind))
		role.gives_ticks =
			timeline->contents.unit == TICKS_OF_NANOSECONDS && has_all_waits(catalog);
	else if (timeline->main_event)
		role.gives_ticks =
			id == timeline->main_event ||
			is_counterpart(event, catalog_event(catalog, timeline->main_event));
	role.name = add_name(timeline, role.kind == MARKER_BLOCKED     ? "blocked"
				       : role.kind == MARKER_PREEMPTED ? "preempted"
								       : event->name);
	timeline->roles.items[id] = role;
}

static uint64_t task_key(int32_t pid, int32_t tid)
{
	return (uint64_t)(uint32_t)pid << 32 | (uint32_t)tid;
}

/* A thread gets a new id in the catalog with each new name, and keeps its track. */
static NEVER_INLINE uint32_t learn_thread(struct timeline *timeline, uint32_t id)
{
	const struct catalog *catalog = timeline->printer->catalog;
	struct thread thread = *catalog_thread(catalog, id);
	uint64_t key = task_key(thread.pid, thread.tid);
	uint32_t number = map_get(&timeline->tracks_by_task, thread.host, key);

	if (!number) {
		number = timeline->contents.tracks.count + 1;
		map_put(&timeline->tracks_by_task, thread.host, key, number);
	}
	thread.name = add_name(timeline, catalog_string(catalog, thread.name));
	vec_slot(&timeline->contents.tracks, number - 1)->thread = thread;
	return *id_table_slot(&timeline->tracks_by_thread, catalog, id) = number;
}

static uint64_t hash_node(const void *tree, const void *entry)
{
	const struct stack_node *node = entry;

	return hash_pair(node->caller, node->frame);
}

static bool nodes_are_equal(const void *tree, const void *a, const void *b)
{
	return !memcmp(a, b, sizeof(struct stack_node));
}

static const void *node_at(const void *tree, uint32_t id)
{
	return &((const stack_tree *)tree)->items[id];
}

static uint32_t add_node(struct timeline *timeline, struct stack_node node)
{
	const struct id_keys keys = { hash_node, nodes_are_equal, node_at };
	stack_tree *tree = &timeline->contents.stacks;

	if (!id_index_has_room(&timeline->stack_ids, tree->count))
		id_index_rebuild(&timeline->stack_ids, keys, tree, tree->count);
	uint32_t id = id_index_find_or_add(&timeline->stack_ids, keys, tree, &node, tree->count);

	if (id == tree->count)
		vec_push(tree, node);
	return id;
}

static uint32_t add_stack(struct timeline *timeline, const struct sample *sample)
{
	struct ids frames = profile_stack_of(timeline->profile, sample);
	uint32_t stack = 0;

	for (size_t depth = 0; depth < frames.count; depth++) {
		struct stack_node node = { .caller = stack,
					   .frame = frames.items[frames.count - 1 - depth] };
		uint32_t *last = vec_slot(&timeline->last_path, depth);
		const struct stack_node *known = &timeline->contents.stacks.items[*last];

		if (known->caller != node.caller || known->frame != node.frame)
			*last = add_node(timeline, node);
		stack = *last;
	}
	return stack;
}

/* A viewer takes a tick to be an instant, so a long wait gets one at each of its ends. */
static void add_wait_ticks(const struct timeline *timeline, struct track *track,
			   const struct marker *wait)
{
	uint64_t length = wait->end - wait->start;
	uint64_t second_half = length > timeline->contents.interval ? length / 2 : 0;
	struct tick tick = { .time = wait->start,
			     .period = length - second_half,
			     .stack = wait->stack,
			     .is_wait = true };

	vec_push(&track->ticks, tick);
	tick.time = wait->end - 1;
	tick.period = second_half;
	if (second_half)
		vec_push(&track->ticks, tick);
}

/* A long wait is recorded in slices, which are put together again. */
static void add_wait_marker(struct track *track, const struct marker *wait)
{
	if (track->last_wait) {
		struct marker *last = &track->markers.items[track->last_wait - 1];

		if (last->end == wait->start && last->kind == wait->kind &&
		    last->stack == wait->stack) {
			last->end = wait->end;
			return;
		}
	}
	vec_push(&track->markers, *wait);
	track->last_wait = track->markers.count;
}

static void add_marker(struct timeline *timeline, struct track *track, const struct role *role,
		       const struct sample *sample, struct marker marker)
{
	struct bytes name = call_string(role->syscall, sample_bytes(sample, PART_PAYLOAD));
	size_t start = track->texts.size;

	if (name.size)
		marker.name = strings_add(&timeline->contents.names, name);
	if (sample_has(sample, PART_PAYLOAD))
		trace_text_add_raw(timeline->trace, sample, &track->texts);
	marker.text_size = track->texts.size - start;
	vec_push(&track->markers, marker);
}

/* `perf record --off-cpu` ends with a sum for each stack, under a time that is centuries away. */
static bool is_sum_of_waits(struct timeline *timeline, const struct sample *sample)
{
	if (sample->time < UINT64_MAX << 32)
		return false;
	if (!timeline->has_noticed_sums)
		report_notice(
			&timeline->printer->tool->report,
			"perf's sums of waits have no times, so the timeline leaves them out: "
			"see --format report");
	timeline->has_noticed_sums = true;
	return true;
}

void timeline_add(struct timeline *timeline, const struct sample *sample)
{
	struct timeline_contents *contents = &timeline->contents;
	const struct role *role = vec_slot(&timeline->roles, sample->event);
	uint32_t number = id_table_get(&timeline->tracks_by_thread, timeline->printer->catalog,
				       sample->thread)
				  ?: learn_thread(timeline, sample->thread);
	struct track *track = &contents->tracks.items[number - 1];

	if (UNLIKELY(!role->is_known))
		learn_role(timeline, sample->event);
	if (is_wait(role->kind) && is_sum_of_waits(timeline, sample))
		return;
	struct marker marker = { .start = sample->time,
				 .end = sample->time,
				 .name = role->name,
				 .stack = add_stack(timeline, sample),
				 .kind = role->kind };

	/* A wait has the time of its end, and a call that of its start. */
	if (is_wait(role->kind)) {
		marker.start -= MIN(sample->period, sample->time);
		if (role->gives_ticks)
			add_wait_ticks(timeline, track, &marker);
		add_wait_marker(track, &marker);
	} else if (role->gives_ticks) {
		vec_push(&track->ticks, (struct tick){ .time = sample->time,
						       .period = sample->period,
						       .stack = marker.stack });
	} else {
		if (role->kind == MARKER_CALL)
			marker.end += MIN(sample->period, NO_TIME - sample->time);
		add_marker(timeline, track, role, sample, marker);
	}
	contents->start = MIN(contents->start, marker.start);
	contents->end = MAX(contents->end, marker.end);
}

static int compare_ticks(const void *a, const void *b)
{
	return COMPARE(((const struct tick *)a)->time, ((const struct tick *)b)->time);
}

static void sort_ticks(struct track *track)
{
	for (size_t i = 1; i < track->ticks.count; i++)
		if (track->ticks.items[i].time < track->ticks.items[i - 1].time)
			vec_sort(&track->ticks, compare_ticks);
}

const struct timeline_contents *timeline_finish(struct timeline *timeline)
{
	struct timeline_contents *contents = &timeline->contents;

	vec_each(track, &contents->tracks) {
		const struct thread *thread = &track->thread;
		uint32_t main = map_get(&timeline->tracks_by_task, thread->host,
					task_key(thread->pid, thread->pid));

		track->process_name =
			(main ? &contents->tracks.items[main - 1] : track)->thread.name;
		sort_ticks(track);
	}
	contents->start = MIN(contents->start, contents->end);
	return contents;
}
