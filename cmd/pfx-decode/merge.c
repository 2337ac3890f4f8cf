#include "merge.h"

#include <poll.h>

#include "os/file.h"
#include "read_ahead.h"

struct merge_input {
	struct source *source;
	struct catalog *catalog; /* the source's */
	struct read_ahead *ahead;
	struct item item;      /* its next sample or sideband record, while it is in the heap */
	struct buffer text;    /* that a filter printed, which goes with that item */
	int64_t shift;	       /* from its clock to the wall clock */
	uint64_t reached;      /* nothing earlier will come from it */
	uint64_t silent_since; /* when it last delivered something, on the monotonic clock */
	bool is_open;
	bool is_silent; /* for SILENCE_MAX, so that the others no longer wait for it */
	struct progress progress;
};

struct ready_input {
	uint64_t time;
	struct merge_input *input;
};

struct merge {
	struct tool *tool;
	struct stream_writer *writer;
	VEC(struct ready_input) heap;	/* the inputs that have an item, earliest first */
	VEC(struct merge_input *) idle; /* the inputs that have nothing to read for now */
	uint64_t safe_until; /* no idle input that is waited for can bring anything earlier */
	uint64_t written;    /* the latest time of an item so far */
	uint64_t watermark;  /* the last one that was written */
	size_t failures;     /* how many inputs have failed */
	uint64_t late;	     /* how many samples were written out of order */
};

static struct error *put(struct merge *merge, struct merge_input *input, const struct item *item)
{
	return stream_writer_put(merge->writer, input->catalog, item);
}

static struct error *put_text(struct merge *merge, struct merge_input *input)
{
	struct bytes text = buffer_bytes(&input->text);

	input->text.size = 0;
	return UNLIKELY(text.size)
		       ? put(merge, input, &(struct item){ .kind = ITEM_TEXT, .text = text })
		       : NULL;
}

/* The output's times are on the wall clock, and its hosts say so. */
static struct error *put_host(struct merge *merge, struct merge_input *input)
{
	struct host *host = catalog_host(input->catalog, input->item.id);
	const struct host original = *host;

	if (!(host->flags & HOST_WALL_CLOCK))
		report_notice(&merge->tool->report,
			      "%s has no wall clock, so it is merged by its own times: "
			      "record with pfx-record, or with perf record -k mono",
			      source_input(input->source)->name);
	input->shift = host->wall_offset;
	host->time_shift += host->wall_offset;
	host->wall_offset = 0;
	struct error *error = put(merge, input, &input->item);

	*host = original;
	return error;
}

static bool is_before(struct ready_input a, struct ready_input b)
{
	return a.time != b.time ? a.time < b.time : a.input < b.input;
}

static void become_idle(struct merge *merge, struct merge_input *input, bool has_delivered)
{
	if (has_delivered) {
		input->silent_since = monotonic_now();
		input->is_silent = false;
	}
	vec_push(&merge->idle, input);
	if (!input->is_silent)
		merge->safe_until = MIN(merge->safe_until, input->reached);
}

/* Where the item has its time, if it has a real one. Synthesized records have time 0. */
static uint64_t *time_of(struct item *item)
{
	uint64_t *time = item->kind == ITEM_SAMPLE     ? &item->sample->time
			 : item->kind == ITEM_SIDEBAND ? &item->sideband->time
						       : NULL;

	return time && *time && *time != NO_TIME ? time : NULL;
}

static void close_input(struct merge_input *input)
{
	read_ahead_destroy(input->ahead);
	source_close(input->source);
	buffer_release(&input->text);
	*input = (struct merge_input){};
}

/* Its memory can then serve the inputs that start later, as the files of a long recording do. */
static struct error *end_input(struct merge *merge, struct merge_input *input)
{
	TRY(put_text(merge, input));
	close_input(input);
	return NULL;
}

/*
 * Passes on an input's items up to the next that has a time, and sets `is_ready` if there is one.
 */
static struct error *advance(struct merge *merge, struct merge_input *input, bool has_delivered,
			     bool *is_ready)
{
	struct item *item = &input->item;

	for (*is_ready = false;; has_delivered = true) {
		struct error *error = read_ahead_next(input->ahead, item);

		if (UNLIKELY(error)) {
			merge->failures++;
			report_error(&merge->tool->report, error);
			return end_input(merge, input);
		}
		tool_count_item(merge->tool, &input->progress, input->source);
		uint64_t *time = time_of(item);

		if (LIKELY(time)) {
			input->reached = *time += input->shift;
			*is_ready = true;
			return NULL;
		}
		if (item->kind == ITEM_END)
			return end_input(merge, input);
		if (item->kind == ITEM_IDLE) {
			become_idle(merge, input, has_delivered);
			return put_text(merge, input);
		}
		if (item->kind == ITEM_TEXT && input->text.size < MIB)
			buffer_add_bytes(&input->text, item->text);
		else if (item->kind == ITEM_WATERMARK)
			input->reached = MAX(input->reached, item->time + input->shift);
		else if (item->kind == ITEM_HOST)
			TRY(put_host(merge, input));
		else
			TRY(put_text(merge, input) ?: put(merge, input, item));
	}
}

static struct error *start_input(struct merge *merge, struct merge_input *input, bool has_delivered)
{
	bool is_ready;

	TRY(advance(merge, input, has_delivered, &is_ready));
	if (is_ready)
		vec_heap_push(&merge->heap,
			      ((struct ready_input){ .time = input->reached, .input = input }),
			      is_before);
	return NULL;
}

static struct error *write_first(struct merge *merge)
{
	struct merge_input *input = merge->heap.items[0].input;
	bool is_ready;

	merge->late +=
		merge->heap.items[0].time < merge->written && input->item.kind == ITEM_SAMPLE;
	merge->written = MAX(merge->written, merge->heap.items[0].time);
	TRY(put_text(merge, input));
	TRY(put(merge, input, &input->item));
	TRY(advance(merge, input, true, &is_ready));
	struct ready_input next =
		is_ready ? (struct ready_input){ .time = input->reached, .input = input }
			 : merge->heap.items[--merge->heap.count];

	vec_heap_replace_first(&merge->heap, next, is_before);
	return NULL;
}

static bool can_write(const struct merge *merge)
{
	return merge->heap.count && merge->heap.items[0].time <= merge->safe_until;
}

/* Passes on all that has been merged, and waits for an idle input or for its time to run out. */
static struct error *wait_for_idle(struct merge *merge)
{
	AUTO_VEC VEC(struct pollfd) watched = {};
	uint64_t now = monotonic_now(), deadline = UINT64_MAX;
	uint64_t watermark = merge->safe_until == UINT64_MAX ? merge->written : merge->safe_until;

	if (watermark > merge->watermark) {
		merge->watermark = watermark;
		TRY(put(merge, merge->idle.items[0],
			&(struct item){ .kind = ITEM_WATERMARK, .time = watermark }));
	}
	TRY(put(merge, merge->idle.items[0], &(struct item){ .kind = ITEM_IDLE }));
	vec_each(input, &merge->idle) {
		vec_push(&watched, (struct pollfd){ .fd = source_input((*input)->source)->fd,
						    .events = POLLIN });
		if (!(*input)->is_silent)
			deadline = MIN(deadline, MAX((*input)->silent_since + SILENCE_MAX, now));
	}
	poll(watched.items, watched.count,
	     deadline == UINT64_MAX ? -1 : (int)((deadline - now) / NS_PER_MS + 1));
	return NULL;
}

static struct error *retry_idle(struct merge *merge)
{
	AUTO_VEC __typeof__(merge->idle) waiting = merge->idle;
	uint64_t now = monotonic_now();

	memset(&merge->idle, 0, sizeof(merge->idle));
	merge->safe_until = UINT64_MAX;
	vec_each(input, &waiting) {
		(*input)->is_silent = now - (*input)->silent_since >= SILENCE_MAX;
		TRY(start_input(merge, *input, false));
	}
	return NULL;
}

static struct error *run(struct merge *merge, struct merge_input *inputs)
{
	/* How many items go before a silent input is looked at again. */
	enum { BETWEEN_LOOKS = 4096 };

	for (size_t i = 0; i < merge->tool->inputs.count; i++)
		if (inputs[i].is_open)
			TRY(start_input(merge, &inputs[i], true));
	while (merge->heap.count || merge->idle.count) {
		for (int left = BETWEEN_LOOKS; left && can_write(merge); left--)
			TRY(write_first(merge));
		if (merge->idle.count)
			TRY(retry_idle(merge));
		if (merge->idle.count && !can_write(merge))
			TRY(wait_for_idle(merge));
	}
	return NULL;
}

static void open_inputs(struct merge *merge, struct merge_input *inputs)
{
	raise_descriptor_limit();
	for (size_t i = 0; i < merge->tool->inputs.count; i++) {
		struct error *error = tool_open_input(merge->tool, i, &inputs[i].source);

		inputs[i].ahead = read_ahead_create(inputs[i].source);
		inputs[i].catalog = &source_machine(inputs[i].source)->catalog;
		inputs[i].is_open = !error;
		merge->failures += !!error;
		if (error)
			report_error(&merge->tool->report, error);
	}
}

static struct error *write_merged(struct merge *merge, struct merge_input *inputs)
{
	struct tool *tool = merge->tool;
	struct stream_output stream;

	TRY(tool_open_stream(tool, &stream));
	merge->writer = stream.writer;
	struct error *error = run(merge, inputs);

	if (merge->late)
		report_notice(&tool->report, "%lu samples came too late to be put in order",
			      merge->late);
	if (!error && merge->failures)
		error = error_new(
			"%zu of %zu inputs failed, and the output has only what they delivered before that",
			merge->failures, tool->inputs.count);
	return tool_close_stream(tool, &stream, error);
}

struct error *merge_inputs(struct tool *tool)
{
	AUTO_FREE struct merge_input *inputs = xcalloc(tool->inputs.count, sizeof(*inputs));
	struct merge merge = { .tool = tool, .safe_until = UINT64_MAX };

	open_inputs(&merge, inputs);
	struct error *error = write_merged(&merge, inputs);

	for (size_t i = 0; i < tool->inputs.count; i++)
		close_input(&inputs[i]);
	vec_release(&merge.heap);
	vec_release(&merge.idle);
	return error;
}
