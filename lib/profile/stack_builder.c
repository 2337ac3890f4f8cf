#include "profile/stack_builder.h"

#include "event/call.h"
#include "machine/id_table.h"

/* The frames that a location or a thread stands for, innermost first. */
struct frame_run {
	uint32_t first; /* a single frame itself, or else the index of the first in `run_frames` */
	uint16_t count;
	bool is_made, ends_chain;
};

/* Frames that are no code, but say something about a stack. */
enum mark { MARK_TRUNCATED, MARK_MISSED, MARK_BLOCKED, MARK_PREEMPTED, MARKS };

struct stack_builder {
	struct stack_options options;
	const struct catalog *catalog;
	struct frame_table *frames;
	unsigned missing_site_flags;

	ID_TABLE(struct frame_run) locations, threads;
	u32_vec run_frames;
	uint32_t marks[MARKS]; /* their frames; 0 until they are needed */
	struct strings syscall_names;
	u32_vec syscall_frames; /* by the id of the name */
	frame_list expanded;

	u32_vec stack; /* innermost first */
	bool is_truncated;
};

struct stack_builder *stack_builder_create(struct stack_options options,
					   const struct catalog *catalog,
					   struct frame_table *frames)
{
	struct stack_builder *builder = xcalloc(1, sizeof(*builder));

	*builder =
		(struct stack_builder){ .options = options, .catalog = catalog, .frames = frames };
	return builder;
}

void stack_builder_destroy(struct stack_builder *builder)
{
	if (!builder)
		return;
	id_table_release(&builder->locations);
	id_table_release(&builder->threads);
	vec_release(&builder->run_frames);
	strings_release(&builder->syscall_names);
	vec_release(&builder->syscall_frames);
	vec_release(&builder->expanded);
	vec_release(&builder->stack);
	free(builder);
}

void stack_builder_use_catalog(struct stack_builder *builder, const struct catalog *catalog)
{
	builder->catalog = catalog;
	id_table_clear(&builder->locations);
	id_table_clear(&builder->threads);
}

/* Returns the index in `run_frames` at which a new run starts. */
static size_t begin_run(struct stack_builder *builder)
{
	if (id_table_is_empty(&builder->locations, builder->catalog) &&
	    id_table_is_empty(&builder->threads, builder->catalog))
		builder->run_frames.count = 0;
	return builder->run_frames.count;
}

static struct frame_run end_run(struct stack_builder *builder, size_t start)
{
	struct frame_run run = { .first = start,
				 .count = builder->run_frames.count - start,
				 .is_made = true };

	if (run.count == 1)
		run.first = builder->run_frames.items[--builder->run_frames.count];
	return run;
}

static NEVER_INLINE struct frame_run make_location_run(struct stack_builder *builder, uint32_t id)
{
	const struct catalog *catalog = builder->catalog;
	const struct site *site = catalog_site_of(catalog, id);
	bool ends_chain = location_expand(catalog, id, builder->options.chains, &builder->expanded);
	size_t start = begin_run(builder);
	uint32_t outer = 0;

	if (site->module)
		builder->missing_site_flags |= builder->options.needed_site_flags & ~site->flags;
	for (size_t i = builder->expanded.count; i--;) {
		outer = frame_table_add(builder->frames, catalog, &builder->expanded.items[i],
					outer);
		*vec_slot(&builder->run_frames, start + i) = outer;
	}
	struct frame_run run = end_run(builder, start);

	run.ends_chain = ends_chain;
	return *id_table_slot(&builder->locations, catalog, id) = run;
}

static void add_label(struct stack_builder *builder, const char *label, const char *value)
{
	vec_push(&builder->run_frames, frame_table_add_label(builder->frames, label, value));
}

static void add_separate_labels(struct stack_builder *builder, const struct thread *thread)
{
	AUTO_FREE char *pid = xasprintf("%d", thread->pid);
	AUTO_FREE char *tid = xasprintf("%d", thread->tid);

	if (builder->options.labels & LABEL_TID)
		add_label(builder, "tid", tid);
	if (builder->options.labels & LABEL_PID)
		add_label(builder, "pid", pid);
	if (builder->options.labels & LABEL_COMM)
		add_label(builder, "thread", catalog_string(builder->catalog, thread->name));
}

/* "comm-pid/tid", or as much of it as was asked for. */
static void add_joined_label(struct stack_builder *builder, const struct thread *thread)
{
	unsigned labels = builder->options.labels;
	AUTO(buffer_release) struct buffer text = {};

	if (labels & LABEL_COMM)
		buffer_add_string(&text, catalog_string(builder->catalog, thread->name));
	if (text.size && (labels & (LABEL_PID | LABEL_TID)))
		buffer_add_char(&text, '-');
	if (labels & LABEL_PID)
		buffer_printf(&text, "%d", thread->pid);
	if (labels & LABEL_TID)
		buffer_printf(&text, "%s%d", labels & LABEL_PID ? "/" : "", thread->tid);
	if (labels & ~LABEL_HOST)
		add_label(builder, "thread", buffer_string(&text));
}

static NEVER_INLINE struct frame_run make_thread_run(struct stack_builder *builder, uint32_t id)
{
	const struct thread *thread = catalog_thread(builder->catalog, id);
	size_t start = begin_run(builder);

	if (builder->options.has_separate_labels)
		add_separate_labels(builder, thread);
	else
		add_joined_label(builder, thread);
	if (builder->options.labels & LABEL_HOST)
		add_label(builder, "host", catalog_host(builder->catalog, thread->host)->name);
	struct frame_run run = end_run(builder, start);

	return *id_table_slot(&builder->threads, builder->catalog, id) = run;
}

static inline struct frame_run location_run(struct stack_builder *builder, uint32_t id)
{
	return id_table_has(&builder->locations, builder->catalog, id) &&
			       LIKELY(builder->locations.items[id].is_made)
		       ? builder->locations.items[id]
		       : make_location_run(builder, id);
}

static inline struct frame_run thread_run(struct stack_builder *builder, uint32_t id)
{
	return id_table_has(&builder->threads, builder->catalog, id) &&
			       LIKELY(builder->threads.items[id].is_made)
		       ? builder->threads.items[id]
		       : make_thread_run(builder, id);
}

/* Puts a run into the stack at `depth`, with room for `more` frames. Returns the new depth. */
static inline size_t put_run(struct stack_builder *builder, size_t depth, struct frame_run run,
			     size_t more)
{
	if (LIKELY(run.count == 1)) { /* there is always room for one */
		builder->stack.items[depth] = run.first;
		return depth + 1;
	}
	vec_reserve(&builder->stack, depth + run.count + more);
	for (size_t i = 0; i < run.count; i++)
		builder->stack.items[depth + i] = builder->run_frames.items[run.first + i];
	return depth + run.count;
}

static uint32_t mark_frame(struct stack_builder *builder, enum mark mark)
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

	if (!builder->marks[mark])
		builder->marks[mark] =
			frame_table_add_mark(builder->frames, marks[mark].kind, marks[mark].name);
	return builder->marks[mark];
}

/*
 * The kernel's frames only lead to the tracepoint, which is the same for all system calls. So the
 * call's name takes their place. Returns the rest of the chain.
 */
static NEVER_INLINE struct ids put_syscall(struct stack_builder *builder,
					   const struct event_source *source,
					   const struct sample *sample, struct ids chain)
{
	uint32_t id =
		strings_add(&builder->syscall_names,
			    call_string(&source->syscall, sample_bytes(sample, PART_PAYLOAD)));
	uint32_t *frame = vec_slot(&builder->syscall_frames, id);

	if (!*frame)
		*frame = frame_table_add_label(builder->frames, NULL,
					       strings_get(&builder->syscall_names, id));
	builder->stack.items[0] = *frame;
	while (chain.count &&
	       catalog_location(builder->catalog, chain.items[0])->mode == PERF_RECORD_MISC_KERNEL)
		chain = (struct ids){ chain.items + 1, chain.count - 1 };
	return chain;
}

static struct ids built(const struct stack_builder *builder)
{
	return (struct ids){ builder->stack.items, builder->stack.count };
}

struct ids stack_builder_start(struct stack_builder *builder, const struct event_source *source,
			       const struct sample *sample)
{
	const struct chain_options *options = builder->options.chains;
	struct ids chain = { &sample->location, 1 };
	size_t depth = 0;

	builder->is_truncated = false;
	if (sample_shows_chain(sample, options) && sample_chain(sample, options).count) {
		chain = sample_chain(sample, options);
		builder->is_truncated = sample_has(sample, PART_TRUNCATION) ||
					chain.count < sample_ids(sample, PART_FRAMES).count;
	}
	if (sample_awaits_unwinding(builder->catalog, sample) && !options->is_hidden)
		builder->missing_site_flags |= SITE_NAMED;
	vec_reserve(&builder->stack, 1 + chain.count);
	if (UNLIKELY(source->has_syscalls)) {
		chain = put_syscall(builder, source, sample, chain);
		depth++;
	}
	for (size_t i = 0; i < chain.count; i++) {
		struct frame_run run = location_run(builder, chain.items[i]);

		depth = put_run(builder, depth, run, chain.count);
		if (UNLIKELY(run.ends_chain)) {
			builder->is_truncated = false;
			break;
		}
	}
	builder->stack.count = depth;
	/* The samples of a wall-clock profile that have no stack have the address 0. */
	if (UNLIKELY(source->is_wall_time) &&
	    !catalog_location(builder->catalog, sample->location)->address) {
		builder->stack.items[0] = mark_frame(builder, MARK_MISSED);
		builder->stack.count = 1;
	}
	return built(builder);
}

struct ids stack_builder_add_marks(struct stack_builder *builder, const struct event_source *source)
{
	u32_vec *stack = &builder->stack;

	if (UNLIKELY(source->is_wall_time) && source->state != THREAD_RUNNING) {
		vec_add(stack);
		memmove(stack->items + 1, stack->items, (stack->count - 1) * sizeof(*stack->items));
		stack->items[0] = mark_frame(
			builder, source->state == THREAD_BLOCKED ? MARK_BLOCKED : MARK_PREEMPTED);
	}
	if (builder->is_truncated)
		vec_push(stack, mark_frame(builder, MARK_TRUNCATED));
	return built(builder);
}

struct ids stack_builder_add_labels(struct stack_builder *builder, uint32_t thread)
{
	vec_reserve(&builder->stack, builder->stack.count + 1);
	builder->stack.count =
		put_run(builder, builder->stack.count, thread_run(builder, thread), 0);
	return built(builder);
}

unsigned stack_builder_missing(const struct stack_builder *builder)
{
	return builder->missing_site_flags;
}
