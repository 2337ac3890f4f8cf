#include "profile/profile.h"

#include "event/call.h"

struct profile {
	struct profile_options options;
	struct event_table events;
	struct frame_table *frames;
	struct stack_builder *builder;
	bool needs_frames; /* rows may be kept apart by their keys alone */

	struct stacks *stacks; /* one of these two is NULL */
	struct rows *rows;
	struct stacks *waits; /* NULL until there is one */
	bool is_sorted;
	uint64_t state_times[THREAD_STATES];
};

struct profile *profile_create(const struct profile_options *options, const struct catalog *catalog)
{
	struct profile *profile = xcalloc(1, sizeof(*profile));
	unsigned detail =
		options->rows ? options->rows->detail | DETAIL_NAME | DETAIL_KIND : options->detail;
	const struct stack_options stack_options = {
		.chains = options->chains,
		.needed_site_flags = options->needed_site_flags,
		.labels = options->labels,
		.has_separate_labels = options->has_separate_labels,
	};

	profile->options = *options;
	event_table_init(&profile->events, catalog, options->weight, !options->rows);
	profile->frames = frame_table_create(detail, options->chains);
	profile->builder = stack_builder_create(stack_options, catalog, profile->frames);
	profile->needs_frames =
		!options->rows || options->rows->detail || options->rows->relation != ROWS_ALL;
	if (options->rows)
		profile->rows = rows_create(options->rows, profile->frames);
	else
		profile->stacks = stacks_create(options->sum_count, options->is_reversed);
	return profile;
}

void profile_destroy(struct profile *profile)
{
	if (!profile)
		return;
	stacks_destroy(profile->stacks);
	stacks_destroy(profile->waits);
	rows_destroy(profile->rows);
	stack_builder_destroy(profile->builder);
	frame_table_destroy(profile->frames);
	event_table_release(&profile->events);
	free(profile);
}

void profile_take_event(struct profile *profile, uint32_t id)
{
	event_table_take(&profile->events, id);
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

static void add_wall_time(struct profile *profile, const struct event_source *source,
			  struct ids code, uint64_t weight)
{
	profile->state_times[source->state] += weight;
	if (source->state != THREAD_RUNNING && profile->options.lists_waits)
		add_wait(profile, source->event, code, weight);
}

static void add_stack(struct profile *profile, const struct event_source *source,
		      const struct sample *sample, uint64_t weight)
{
	bool is_baseline = profile->events.is_in_baseline;
	const uint64_t sums[STACK_SUMS] = { [SUM_WEIGHT] = is_baseline ? 0 : weight,
					    [SUM_BASELINE] = is_baseline ? weight : 0,
					    [SUM_SAMPLES] = !is_baseline };

	stack_builder_add_marks(profile->builder, source);
	stacks_add(profile->stacks, source->event,
		   stack_builder_add_labels(profile->builder, sample->thread), sums);
}

void profile_add(struct profile *profile, const struct sample *sample, uint32_t key)
{
	const struct event_source *source = event_table_source(&profile->events, sample);

	if (UNLIKELY(!source->event))
		return;
	bool is_baseline = profile->events.is_in_baseline;
	struct profile_event *event = &profile->events.events.items[source->event];
	uint64_t *sum = &event->sums[is_baseline ? SUM_BASELINE : SUM_WEIGHT];
	uint64_t weight = event_table_weigh(&profile->events, source, sample);
	struct ids code = {};

	/* Every other sum is a part of the event's, so none can overflow if that does not. */
	weight = MIN(weight, UINT64_MAX - *sum);
	*sum += weight;
	event->sums[SUM_SAMPLES] += !is_baseline;
	if (profile->needs_frames) {
		code = stack_builder_start(profile->builder, source, sample);
		if (UNLIKELY(source->is_wall_time) && !is_baseline)
			add_wall_time(profile, source, code, weight);
	}
	if (profile->stacks) {
		add_stack(profile, source, sample, weight);
		return;
	}
	bool has_failed = UNLIKELY(source->has_syscalls) &&
			  call_string(&source->error, sample_bytes(sample, PART_PAYLOAD)).size;

	rows_add(profile->rows, &(struct row_sample){ .event = source->event,
						      .key = key,
						      .frames = code,
						      .weight = weight,
						      .is_duration = event->has_durations,
						      .has_failed = has_failed,
						      .is_baseline = is_baseline });
}

struct ids profile_stack_of(struct profile *profile, const struct sample *sample)
{
	const struct event_source *source = event_table_source(&profile->events, sample);

	stack_builder_start(profile->builder, source, sample);
	return stack_builder_add_marks(profile->builder, source);
}

void profile_start_baseline(struct profile *profile, const struct catalog *catalog)
{
	event_table_start_baseline(&profile->events, catalog);
	stack_builder_use_catalog(profile->builder, catalog);
	frame_table_start_baseline(profile->frames);
}

unsigned profile_missing(const struct profile *profile)
{
	return stack_builder_missing(profile->builder);
}

uint32_t profile_event_count(const struct profile *profile)
{
	return event_table_count(&profile->events);
}

const struct profile_event *profile_event(const struct profile *profile, uint32_t id)
{
	return &profile->events.events.items[id];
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
