#include "profile/profile.h"

#include "machine/id_table.h"

/* How the samples of one event of the catalog are counted. */
struct event_source {
	uint32_t event; /* in the profile; 0 if its samples are left out */
	bool is_known;
	struct trace_field field; /* that holds the weight; its pointers are not valid */
};

/* The frames that a location or a thread stands for, innermost first. */
struct frame_run {
	uint32_t first; /* a single frame itself, or else the index of the first in `run_frames` */
	uint16_t count;
	bool is_made, ends_chain;
};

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

	ID_TABLE(struct frame_run) locations, threads;
	u32_vec run_frames;
	uint32_t truncation_frame; /* 0 until it is needed */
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
	rows_destroy(profile->rows);
	frame_table_destroy(profile->frames);
	id_table_release(&profile->locations);
	id_table_release(&profile->threads);
	vec_release(&profile->run_frames);
	vec_release(&profile->expanded);
	vec_release(&profile->stack);
	free(profile);
}

/* Events of one host that have the same name are told apart as "name#2" and so on. */
static char *distinct_name(const struct catalog *catalog, uint32_t id)
{
	const struct event *event = catalog_event(catalog, id);
	unsigned namesakes = 0;

	for (uint32_t other = 1; other < id; other++)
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

static uint32_t add_event(struct profile *profile, uint32_t catalog_id)
{
	const struct event *event = catalog_event(profile->catalog, catalog_id);
	const struct weight_choice *weight = &profile->options.weight;
	AUTO_FREE char *name = distinct_name(profile->catalog, catalog_id);
	uint32_t id = strings_find(&profile->event_names, bytes_of_string(name));

	if (!id && profile->is_in_baseline)
		id = find_counterpart(profile, event);
	if (id)
		return id;
	bool is_clock = event_is_software(event, PERF_COUNT_SW_CPU_CLOCK) ||
			event_is_software(event, PERF_COUNT_SW_TASK_CLOCK);
	bool is_cycles = event->attr.type == PERF_TYPE_HARDWARE &&
			 (uint32_t)event->attr.config == PERF_COUNT_HW_CPU_CYCLES;
	bool is_time = is_clock && weight->kind != WEIGHT_COUNT;

	id = strings_add(&profile->event_names, bytes_of_string(name));
	*vec_slot(&profile->events, id) = (struct profile_event){
		.name = strings_get(&profile->event_names, id),
		.unit = weight->kind == WEIGHT_COUNT ? "samples"
						     : weight->field ?: is_time ? "ns" : "events",
		.is_time = is_time,
		.is_cpu_time = is_clock || is_cycles,
		.attr_type = event->attr.type,
		.attr_config = event->attr.config,
	};
	return id;
}

static bool find_weight_field(const struct profile *profile, uint32_t id,
			      struct trace_field *result)
{
	struct tracepoint *tracepoint =
		catalog_parse_tracepoint(profile->catalog, catalog_event(profile->catalog, id));
	const struct trace_field *field =
		tracepoint ? tracepoint_field(tracepoint, profile->options.weight.field) : NULL;
	bool is_found = field && field->kind == TRACE_NUMBER;

	if (is_found)
		*result = *field;
	tracepoint_destroy(tracepoint);
	return is_found;
}

static NEVER_INLINE void learn_event(struct profile *profile, uint32_t id)
{
	struct event_source *source = vec_slot(&profile->sources, id);

	*source = (struct event_source){ .is_known = true };
	if (profile->options.weight.kind != WEIGHT_TRACE_FIELD ||
	    find_weight_field(profile, id, &source->field))
		source->event = add_event(profile, id);
}

void profile_take_event(struct profile *profile, uint32_t id)
{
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
	vec_reserve(&profile->stack, chain.count + ROOT_FRAMES);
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

static inline void add_stack(struct profile *profile, const struct sample *sample, uint32_t event,
			     uint64_t weight)
{
	bool is_truncated = false, is_baseline = profile->is_in_baseline;
	size_t depth = put_chain(profile, sample, &is_truncated);
	const uint64_t sums[STACK_SUMS] = { [SUM_WEIGHT] = is_baseline ? 0 : weight,
					    [SUM_BASELINE] = is_baseline ? weight : 0,
					    [SUM_SAMPLES] = !is_baseline };

	if (is_truncated && !profile->truncation_frame)
		profile->truncation_frame =
			frame_table_add_label(profile->frames, NULL, "[truncated]");
	if (is_truncated)
		profile->stack.items[depth++] = profile->truncation_frame;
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
	if (profile->stacks) {
		add_stack(profile, sample, source->event, weight);
		return;
	}
	bool is_truncated;
	size_t depth = profile->needs_frames ? put_chain(profile, sample, &is_truncated) : 0;

	rows_add(profile->rows, &(struct row_sample){ .event = source->event,
						      .key = key,
						      .frames = { profile->stack.items, depth },
						      .weight = weight,
						      .is_baseline = profile->is_in_baseline });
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

struct stacks *profile_stacks(struct profile *profile)
{
	AUTO_VEC u32_vec ranks = {};

	if (!profile->is_sorted) {
		frame_table_rank(profile->frames, &ranks);
		stacks_sort(profile->stacks, &ranks);
		profile->is_sorted = true;
	}
	return profile->stacks;
}

row_list *profile_rows(struct profile *profile)
{
	return rows_list(profile->rows);
}
