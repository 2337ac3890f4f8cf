#include "profile/profile.h"

#include "event/call.h"
#include "machine/id_table.h"

/* How the samples of one event of the catalog are counted. */
struct event_source {
	uint32_t event; /* in the profile; 0 if its samples are left out */
	bool is_known;
	bool is_wall_time; /* it is the clock or a wait of a wall-clock profile */
	enum thread_state state;
	bool has_syscalls;
	/* The pointers of these are not valid. */
	struct trace_field field; /* that holds the weight */
	struct trace_field syscall, error;
};

/* The frames that a location or a thread stands for, innermost first. */
struct frame_run {
	uint32_t first; /* a single frame itself, or else the index of the first in `run_frames` */
	uint16_t count;
	bool is_made, ends_chain;
};

/* Frames that are no code, but say something about a stack. */
enum mark { MARK_TRUNCATED, MARK_MISSED, MARK_BLOCKED, MARK_PREEMPTED, MARKS };

struct profile {
	struct profile_options options;
	const struct catalog *catalog;
	bool needs_frames; /* rows may be kept apart by their keys alone */
	bool is_in_baseline, is_sorted;
	unsigned missing_site_flags;

	struct strings event_names;	  /* whose ids are those of the events */
	VEC(struct profile_event) events; /* by id */
	VEC(struct event_source) sources; /* by the catalog's id */

	struct frame_table *frames;
	struct stacks *stacks; /* one of these two is NULL */
	struct rows *rows;

	bool is_wall_clock;
	uint64_t state_times[THREAD_STATES];
	struct stacks *waits; /* NULL until there is one */

	ID_TABLE(struct frame_run) locations, threads;
	u32_vec run_frames;
	uint32_t marks[MARKS]; /* their frames; 0 until they are needed */
	struct strings syscall_names;
	u32_vec syscall_frames; /* by the id of the name */
	frame_list expanded;
	u32_vec stack; /* room for the sample's frames, innermost first; its count is unused */
};

struct profile *profile_create(const struct profile_options *options, const struct catalog *catalog)
{
	struct profile *profile = xcalloc(1, sizeof(*profile));
	unsigned detail =
		options->rows ? options->rows->detail | DETAIL_NAME | DETAIL_KIND : options->detail;

	*profile = (struct profile){ .options = *options,
				     .catalog = catalog,
				     .frames = frame_table_create(detail, options->chains) };
	profile->needs_frames =
		!options->rows || options->rows->detail || options->rows->relation != ROWS_ALL;
	if (options->rows)
		profile->rows = rows_create(options->rows, profile->frames);
	else
		profile->stacks = stacks_create(options->sum_count, options->is_reversed);
	for (uint32_t id = 1; id < catalog_event_end(catalog); id++)
		profile_take_event(profile, id);
	return profile;
}

void profile_destroy(struct profile *profile)
{
	if (!profile)
		return;
	strings_release(&profile->event_names);
	vec_release(&profile->events);
	vec_release(&profile->sources);
	stacks_destroy(profile->stacks);
	stacks_destroy(profile->waits);
	rows_destroy(profile->rows);
	frame_table_destroy(profile->frames);
	id_table_release(&profile->locations);
	id_table_release(&profile->threads);
	vec_release(&profile->run_frames);
	strings_release(&profile->syscall_names);
	vec_release(&profile->syscall_frames);
	vec_release(&profile->expanded);
	vec_release(&profile->stack);
	free(profile);
}

/* Events of one host that have the same name are told apart as "name#2" and so on. Those of
 * calls differ only in their arguments, and are not. */
static char *distinct_name(const struct catalog *catalog, uint32_t id)
{
	const struct event *event = catalog_event(catalog, id);
	unsigned namesakes = 0;

	for (uint32_t other = 1; other < id && !event_has_durations(event); other++)
		namesakes += catalog_event(catalog, other)->host == event->host &&
			     !strcmp(catalog_event(catalog, other)->name, event->name);
	return namesakes || !*event->name ? xasprintf("%s#%u", event->name, namesakes + 1)
					  : xstrdup(event->name);
}

/* The event that a baseline's is to be compared with, as cpu-clock:u is with cpu-clock, or 0. */
static uint32_t find_counterpart(const struct profile *profile, const struct event *event)
{
	if (event->attr.type != PERF_TYPE_HARDWARE && event->attr.type != PERF_TYPE_SOFTWARE)
		return 0;
	for (uint32_t id = 1; id <= profile_event_count(profile); id++)
		if (profile_event(profile, id)->attr_type == event->attr.type &&
		    profile_event(profile, id)->attr_config == event->attr.config)
			return id;
	return 0;
}

/* Only a host's first clock is a part of the wall time, which a second would count again. */
static bool is_wall_time(const struct profile *profile, uint32_t id)
{
	const struct event *event = catalog_event(profile->catalog, id);

	if (!profile->is_wall_clock || !event_is_clock(event))
		return profile->is_wall_clock && event_thread_state(event) != THREAD_RUNNING;
	for (uint32_t other = 1; other < id; other++)
		if (catalog_event(profile->catalog, other)->host == event->host &&
		    event_is_clock(catalog_event(profile->catalog, other)))
			return false;
	return true;
}

static uint32_t add_event(struct profile *profile, uint32_t catalog_id)
{
	const struct event *event = catalog_event(profile->catalog, catalog_id);
	const struct weight_choice *weight = &profile->options.weight;
	/* Counts of samples and of waits have no sum that means anything. */
	bool is_joined = profile->stacks && weight->kind != WEIGHT_COUNT &&
			 is_wall_time(profile, catalog_id);
	AUTO_FREE char *name =
		is_joined ? xstrdup(WALL_TIME_NAME) : distinct_name(profile->catalog, catalog_id);
	uint32_t id = strings_find(&profile->event_names, bytes_of_string(name));

	if (!id && profile->is_in_baseline)
		id = find_counterpart(profile, event);
	if (id)
		return id;
	bool is_clock = event_is_clock(event);
	enum thread_state state = event_thread_state(event);
	bool has_durations =
		event_has_durations(event) && weight->kind != WEIGHT_COUNT && !weight->field;
	bool is_time = has_durations ||
		       ((is_clock || state != THREAD_RUNNING) && weight->kind != WEIGHT_COUNT);

	id = strings_add(&profile->event_names, bytes_of_string(name));
	*vec_slot(&profile->events, id) = (struct profile_event){
		.name = strings_get(&profile->event_names, id),
		.unit = weight->kind == WEIGHT_COUNT ? "samples"
						     : weight->field ?: is_time ? "ns" : "events",
		.is_time = is_time,
		.is_cpu_time = (is_clock || event_is_cycles(event)) && !is_joined,
		.state = state,
		.has_durations = has_durations,
		.attr_type = event->attr.type,
		.attr_config = event->attr.config,
	};
	return id;
}

/* The tracepoint may be NULL. */
static bool copy_field(const struct tracepoint *tracepoint, const char *name, enum trace_kind kind,
		       struct trace_field *result)
{
	const struct trace_field *field = tracepoint ? tracepoint_field(tracepoint, name) : NULL;
	bool is_found = field && field->kind == kind;

	if (is_found)
		*result = *field;
	return is_found;
}

static NEVER_INLINE void learn_event(struct profile *profile, uint32_t id)
{
	const struct event *event = catalog_event(profile->catalog, id);
	const struct weight_choice *weight = &profile->options.weight;
	struct event_source *source = vec_slot(&profile->sources, id);
	struct tracepoint *tracepoint = weight->field || event_has_syscalls(event)
						? catalog_parse_tracepoint(profile->catalog, event)
						: NULL;

	*source = (struct event_source){ .is_known = true,
					 .is_wall_time = is_wall_time(profile, id),
					 .state = event_thread_state(event) };
	source->has_syscalls = event_has_syscalls(event) &&
			       copy_field(tracepoint, "syscall", TRACE_STRING, &source->syscall) &&
			       copy_field(tracepoint, "errno", TRACE_STRING, &source->error);
	if (weight->field ? copy_field(tracepoint, weight->field, TRACE_NUMBER, &source->field)
			  : weight->kind != WEIGHT_DURATION || event_has_durations(event))
		source->event = add_event(profile, id);
	tracepoint_destroy(tracepoint);
}

static bool has_samples(const struct profile *profile)
{
	vec_each(event, &profile->events)
		if (event->sums[SUM_SAMPLES])
			return true;
	return false;
}

/* The clock is declared before the waits, so the events are learned again. */
static void begin_wall_clock(struct profile *profile)
{
	profile->is_wall_clock = true;
	strings_release(&profile->event_names);
	profile->events.count = 0;
	for (uint32_t id = 1; id < profile->sources.count; id++)
		if (profile->sources.items[id].is_known)
			learn_event(profile, id);
}

void profile_take_event(struct profile *profile, uint32_t id)
{
	if (event_thread_state(catalog_event(profile->catalog, id)) == THREAD_PREEMPTED &&
	    !profile->is_in_baseline && !has_samples(profile))
		begin_wall_clock(profile);
	/* A dummy event only carries sideband records, so it is not listed unless it has samples.
	 */
	if (!event_is_software(catalog_event(profile->catalog, id), PERF_COUNT_SW_DUMMY))
		learn_event(profile, id);
}

/* A negative value, such as a system call's error or the size of malloc(-1), weighs nothing. */
static inline uint64_t weigh(const struct profile *profile, const struct event_source *source,
			     const struct sample *sample)
{
	uint64_t value;

	if (LIKELY(profile->options.weight.kind != WEIGHT_TRACE_FIELD))
		return profile->options.weight.kind == WEIGHT_COUNT ? 1 : sample->period;
	if (!trace_number(&source->field, sample_bytes(sample, PART_PAYLOAD), &value))
		return 0;
	return (int64_t)value < 0 ? 0 : value;
}

/* Returns the index in `run_frames` at which a new run starts. */
static size_t begin_run(struct profile *profile)
{
	if (id_table_is_empty(&profile->locations, profile->catalog) &&
	    id_table_is_empty(&profile->threads, profile->catalog))
		profile->run_frames.count = 0;
	return profile->run_frames.count;
}

static struct frame_run end_run(struct profile *profile, size_t start)
{
	struct frame_run run = { .first = start,
				 .count = profile->run_frames.count - start,
				 .is_made = true };

	if (run.count == 1)
		run.first = profile->run_frames.items[--profile->run_frames.count];
	return run;
}

static NEVER_INLINE struct frame_run make_location_run(struct profile *profile, uint32_t id)
{
	const struct catalog *catalog = profile->catalog;
	const struct site *site = catalog_site_of(catalog, id);
	bool ends_chain = location_expand(catalog, id, profile->options.chains, &profile->expanded);
	size_t start = begin_run(profile);
	uint32_t outer = 0;

	if (site->module)
		profile->missing_site_flags |= profile->options.needed_site_flags & ~site->flags;
	for (size_t i = profile->expanded.count; i--;) {
		outer = frame_table_add(profile->frames, catalog, &profile->expanded.items[i],
					outer);
		*vec_slot(&profile->run_frames, start + i) = outer;
	}
	struct frame_run run = end_run(profile, start);

	run.ends_chain = ends_chain;
	return *id_table_slot(&profile->locations, catalog, id) = run;
}

static void add_label(struct profile *profile, const char *label, const char *value)
{
	vec_push(&profile->run_frames, frame_table_add_label(profile->frames, label, value));
}

static void add_separate_labels(struct profile *profile, const struct thread *thread)
{
	AUTO_FREE char *pid = xasprintf("%d", thread->pid);
	AUTO_FREE char *tid = xasprintf("%d", thread->tid);

	if (profile->options.labels & LABEL_TID)
		add_label(profile, "tid", tid);
	if (profile->options.labels & LABEL_PID)
		add_label(profile, "pid", pid);
	if (profile->options.labels & LABEL_COMM)
		add_label(profile, "thread", catalog_string(profile->catalog, thread->name));
}

/* "comm-pid/tid", or as much of it as was asked for. */
static void add_joined_label(struct profile *profile, const struct thread *thread)
{
	unsigned labels = profile->options.labels;
	AUTO(buffer_release) struct buffer text = {};

	if (labels & LABEL_COMM)
		buffer_add_string(&text, catalog_string(profile->catalog, thread->name));
	if (text.size && (labels & (LABEL_PID | LABEL_TID)))
		buffer_add_char(&text, '-');
	if (labels & LABEL_PID)
		buffer_printf(&text, "%d", thread->pid);
	if (labels & LABEL_TID)
		buffer_printf(&text, "%s%d", labels & LABEL_PID ? "/" : "", thread->tid);
	if (labels & ~LABEL_HOST)
		add_label(profile, "thread", buffer_string(&text));
}

static NEVER_INLINE struct frame_run make_thread_run(struct profile *profile, uint32_t id)
{
	const struct thread *thread = catalog_thread(profile->catalog, id);
	size_t start = begin_run(profile);

	if (profile->options.has_separate_labels)
		add_separate_labels(profile, thread);
	else
		add_joined_label(profile, thread);
	if (profile->options.labels & LABEL_HOST)
		add_label(profile, "host", catalog_host(profile->catalog, thread->host)->name);
	struct frame_run run = end_run(profile, start);

	return *id_table_slot(&profile->threads, profile->catalog, id) = run;
}

static inline struct frame_run location_run(struct profile *profile, uint32_t id)
{
	return id_table_has(&profile->locations, profile->catalog, id) &&
			       LIKELY(profile->locations.items[id].is_made)
		       ? profile->locations.items[id]
		       : make_location_run(profile, id);
}

static inline struct frame_run thread_run(struct profile *profile, uint32_t id)
{
	return id_table_has(&profile->threads, profile->catalog, id) &&
			       LIKELY(profile->threads.items[id].is_made)
		       ? profile->threads.items[id]
		       : make_thread_run(profile, id);
}

/* Puts a run into the stack at `depth`, and leaves room for `more` frames. Returns the new depth.
 */
static inline size_t put_run(struct profile *profile, size_t depth, struct frame_run run,
			     size_t more)
{
	if (LIKELY(run.count == 1)) { /* there is always room for one */
		profile->stack.items[depth] = run.first;
		return depth + 1;
	}
	vec_reserve(&profile->stack, depth + run.count + more);
	for (size_t i = 0; i < run.count; i++)
		profile->stack.items[depth + i] = profile->run_frames.items[run.first + i];
	return depth + run.count;
}

/* A stack needs room for these beyond its code: the mark of truncation, and a thread's label. */
enum { ROOT_FRAMES = 2 };

static uint32_t mark_frame(struct profile *profile, enum mark mark)
{
	static const struct {
		enum frame_kind kind;
		const char *name;
	} marks[MARKS] = {
		[MARK_TRUNCATED] = { FRAME_LABEL, "[truncated]" },
		[MARK_MISSED] = { FRAME_LABEL, "[stack missed]" },
		[MARK_BLOCKED] = { FRAME_BLOCKED, "[blocked]" },
		[MARK_PREEMPTED] = { FRAME_PREEMPTED, "[preempted]" },
	};

	if (!profile->marks[mark])
		profile->marks[mark] =
			frame_table_add_mark(profile->frames, marks[mark].kind, marks[mark].name);
	return profile->marks[mark];
}

/*
 * The kernel's frames only lead to the tracepoint, which is the same for all system calls. So the
 * call's name takes their place. Returns the rest of the chain.
 */
static NEVER_INLINE struct ids put_syscall(struct profile *profile, const struct sample *sample,
					   struct ids chain)
{
	uint32_t id = strings_add(&profile->syscall_names,
				  call_string(&profile->sources.items[sample->event].syscall,
					      sample_bytes(sample, PART_PAYLOAD)));
	uint32_t *frame = vec_slot(&profile->syscall_frames, id);

	if (!*frame)
		*frame = frame_table_add_label(profile->frames, NULL,
					       strings_get(&profile->syscall_names, id));
	profile->stack.items[0] = *frame;
	while (chain.count &&
	       catalog_location(profile->catalog, chain.items[0])->mode == PERF_RECORD_MISC_KERNEL)
		chain = (struct ids){ chain.items + 1, chain.count - 1 };
	return chain;
}

/* Starts the stack with the frames of the sample's code, and returns their number. */
static ALWAYS_INLINE size_t put_chain(struct profile *profile, const struct sample *sample,
				      bool *is_truncated)
{
	const struct chain_options *options = profile->options.chains;
	struct ids chain = { &sample->location, 1 };
	size_t depth = 0;

	if (sample_shows_chain(sample, options) && sample_chain(sample, options).count) {
		chain = sample_chain(sample, options);
		*is_truncated = sample_has(sample, PART_TRUNCATION) ||
				chain.count < sample_ids(sample, PART_FRAMES).count;
	}
	if (sample_awaits_unwinding(profile->catalog, sample) && !options->is_hidden)
		profile->missing_site_flags |= SITE_NAMED;
	vec_reserve(&profile->stack, 1 + chain.count + ROOT_FRAMES);
	if (UNLIKELY(profile->sources.items[sample->event].has_syscalls)) {
		chain = put_syscall(profile, sample, chain);
		depth++;
	}
	for (size_t i = 0; i < chain.count; i++) {
		struct frame_run run = location_run(profile, chain.items[i]);

		depth = put_run(profile, depth, run, chain.count + ROOT_FRAMES);
		if (UNLIKELY(run.ends_chain)) {
			*is_truncated = false;
			break;
		}
	}
	return depth;
}

static void add_wait(struct profile *profile, uint32_t event, struct ids stack, uint64_t weight)
{
	enum { WAIT_FRAMES = 7 };
	uint32_t frames[WAIT_FRAMES];
	size_t count = 0;

	for (size_t i = 0; i < stack.count && count < WAIT_FRAMES; i++) {
		enum frame_kind kind = frame_table_get(profile->frames, stack.items[i])->kind;

		/* A thread of the kernel's has no user frames, and is shown by its outermost. */
		if ((kind != FRAME_KERNEL && kind != FRAME_INLINED) ||
		    (!count && i + 1 == stack.count))
			frames[count++] =
				frame_table_reduce(profile->frames, stack.items[i], DETAIL_NAME);
	}
	if (!profile->waits)
		profile->waits = stacks_create(1, true);
	stacks_add(profile->waits, event, (struct ids){ frames, count },
		   (const uint64_t[STACK_SUMS]){ [SUM_WEIGHT] = weight });
}

/* put_chain() for the samples of a wall-clock profile. Those without a stack have the address 0. */
static NEVER_INLINE size_t put_timed_chain(struct profile *profile, const struct sample *sample,
					   uint64_t weight, bool *is_truncated)
{
	const struct event_source *source = &profile->sources.items[sample->event];
	size_t depth = put_chain(profile, sample, is_truncated);

	vec_reserve(&profile->stack, depth + 2 + ROOT_FRAMES);
	uint32_t *frames = profile->stack.items;

	if (!catalog_location(profile->catalog, sample->location)->address) {
		frames[0] = mark_frame(profile, MARK_MISSED);
		depth = 1;
	}
	if (!profile->is_in_baseline)
		profile->state_times[source->state] += weight;
	if (source->state == THREAD_RUNNING)
		return depth;
	if (profile->options.lists_waits && !profile->is_in_baseline)
		add_wait(profile, source->event, (struct ids){ frames, depth }, weight);
	if (profile->rows)
		return depth;
	memmove(frames + 1, frames, depth * sizeof(*frames));
	frames[0] = mark_frame(profile,
			       source->state == THREAD_BLOCKED ? MARK_BLOCKED : MARK_PREEMPTED);
	return depth + 1;
}

static inline void add_stack(struct profile *profile, const struct sample *sample, uint32_t event,
			     size_t depth, bool is_truncated, uint64_t weight)
{
	bool is_baseline = profile->is_in_baseline;
	const uint64_t sums[STACK_SUMS] = { [SUM_WEIGHT] = is_baseline ? 0 : weight,
					    [SUM_BASELINE] = is_baseline ? weight : 0,
					    [SUM_SAMPLES] = !is_baseline };

	if (is_truncated)
		profile->stack.items[depth++] = mark_frame(profile, MARK_TRUNCATED);
	depth = put_run(profile, depth, thread_run(profile, sample->thread), 0);
	stacks_add(profile->stacks, event, (struct ids){ profile->stack.items, depth }, sums);
}

void profile_add(struct profile *profile, const struct sample *sample, uint32_t key)
{
	if (UNLIKELY(!vec_slot(&profile->sources, sample->event)->is_known))
		learn_event(profile, sample->event);
	const struct event_source *source = &profile->sources.items[sample->event];

	if (UNLIKELY(!source->event))
		return;
	uint64_t *sums = profile->events.items[source->event].sums;
	uint64_t *sum = &sums[profile->is_in_baseline ? SUM_BASELINE : SUM_WEIGHT];
	uint64_t weight = weigh(profile, source, sample);

	/* Every other sum is a part of the event's, so none can overflow if that does not. */
	weight = MIN(weight, UINT64_MAX - *sum);
	*sum += weight;
	sums[SUM_SAMPLES] += !profile->is_in_baseline;
	bool is_truncated = false;
	size_t depth = !profile->needs_frames ? 0
		       : UNLIKELY(source->is_wall_time)
			       ? put_timed_chain(profile, sample, weight, &is_truncated)
			       : put_chain(profile, sample, &is_truncated);

	if (profile->stacks) {
		add_stack(profile, sample, source->event, depth, is_truncated, weight);
		return;
	}
	bool has_failed = UNLIKELY(source->has_syscalls) &&
			  call_string(&source->error, sample_bytes(sample, PART_PAYLOAD)).size;

	rows_add(profile->rows,
		 &(struct row_sample){ .event = source->event,
				       .key = key,
				       .frames = { profile->stack.items, depth },
				       .weight = weight,
				       .is_duration =
					       profile->events.items[source->event].has_durations,
				       .has_failed = has_failed,
				       .is_baseline = profile->is_in_baseline });
}

struct ids profile_stack_of(struct profile *profile, const struct sample *sample)
{
	if (UNLIKELY(!vec_slot(&profile->sources, sample->event)->is_known))
		learn_event(profile, sample->event);
	bool is_truncated = false;
	size_t depth = profile->sources.items[sample->event].is_wall_time
			       ? put_timed_chain(profile, sample, 0, &is_truncated)
			       : put_chain(profile, sample, &is_truncated);

	if (is_truncated)
		profile->stack.items[depth++] = mark_frame(profile, MARK_TRUNCATED);
	return (struct ids){ profile->stack.items, depth };
}

void profile_start_baseline(struct profile *profile, const struct catalog *catalog)
{
	profile->catalog = catalog;
	profile->is_in_baseline = true;
	profile->sources.count = 0;
	id_table_clear(&profile->locations);
	id_table_clear(&profile->threads);
	frame_table_start_baseline(profile->frames);
}

unsigned profile_missing(const struct profile *profile)
{
	return profile->missing_site_flags;
}

uint32_t profile_event_count(const struct profile *profile)
{
	return profile->event_names.list.count;
}

const struct profile_event *profile_event(const struct profile *profile, uint32_t id)
{
	return &profile->events.items[id];
}

const struct frame_table *profile_frames(const struct profile *profile)
{
	return profile->frames;
}

uint64_t profile_state_time(const struct profile *profile, enum thread_state state)
{
	return profile->state_times[state];
}

/* A profile has stacks or waits, and never both. */
static struct stacks *sorted(struct profile *profile, struct stacks *stacks)
{
	AUTO_VEC u32_vec ranks = {};

	if (stacks && !profile->is_sorted) {
		frame_table_rank(profile->frames, &ranks);
		stacks_sort(stacks, &ranks);
		profile->is_sorted = true;
	}
	return stacks;
}

struct stacks *profile_stacks(struct profile *profile)
{
	return sorted(profile, profile->stacks);
}

struct stacks *profile_waits(struct profile *profile)
{
	return sorted(profile, profile->waits);
}

row_list *profile_rows(struct profile *profile)
{
	return rows_list(profile->rows);
}
