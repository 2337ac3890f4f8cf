#include "merge.h"

#include <poll.h>
#include <sys/statvfs.h>

#include "burst.h"
#include "os/file.h"

/* With more inputs than this, saving memory is worth some work. */
enum { MANY_INPUTS = 64 };

struct merge_input {
	struct burst burst; /* its next samples */
	struct buffer text; /* that a filter printed, which goes with its next item */
	bool has_item;	    /* `item` or `error` follows the burst */
	bool is_timed;	    /* `item` has a real time */
	bool has_written;   /* an item with a time; only then does it read in bursts */
	bool is_parked;	    /* it has been rewound until its time comes */
	bool is_packed;	    /* it is a small sample stream, and compressed */
	struct item item;
	struct error *error;

	struct source *source;
	struct catalog *catalog; /* the source's */
	int64_t shift;		 /* from its clock to the wall clock */
	uint64_t reached;	 /* nothing earlier will come from it */
	uint64_t silent_since;	 /* when it last delivered something, on the monotonic clock */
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
	size_t active;	     /* how many inputs have started and not ended, without the parked */
	size_t failures;     /* how many inputs have failed */
	uint64_t late;	     /* how many samples were written out of order */
	bool lacks_room;     /* for more temporary files */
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
	burst_release(&input->burst);
	error_destroy(input->error);
	source_close(input->source);
	buffer_release(&input->text);
	*input = (struct merge_input){};
}

/* Its memory can then serve the inputs that start later, as the files of a long recording do. */
static struct error *end_input(struct merge *merge, struct merge_input *input)
{
	TRY(put_text(merge, input));
	stream_writer_forget(merge->writer, input->catalog);
	close_input(input);
	merge->active--;
	return NULL;
}

static inline void read_item(struct merge *merge, struct merge_input *input)
{
	input->error = source_next(input->source, &input->item);
	uint64_t *time = input->error ? NULL : time_of(&input->item);

	tool_count_item(merge->tool, &input->progress, input->source);
	input->has_item = true;
	input->is_timed = time;
	if (time)
		*time += input->shift;
}

/* Reads a burst, if samples come next, and then one more item of any kind. */
static struct error *read_more(struct merge *merge, struct merge_input *input)
{
	/* The reader of a sample stream keeps every definition anyway. */
	if (merge->tool->inputs.count > MANY_INPUTS && source_format(input->source) == SOURCE_RAW)
		machine_limit_catalog(source_machine(input->source),
				      CATALOG_USUAL_LIMIT / merge->active);
	do
		read_item(merge, input);
	while (input->has_written && input->is_timed && burst_add(&input->burst, &input->item));
	return burst_start(&input->burst, merge->writer, input->catalog, merge->active);
}

/*
 * Passes on an input's items up to the next that has a time, and sets `is_ready` if there is one.
 */
static inline struct error *advance(struct merge *merge, struct merge_input *input,
				    bool has_delivered, bool *is_ready)
{
	struct item *item = &input->item;

	for (*is_ready = true;; has_delivered = true) {
		if (!input->has_item)
			TRY(read_more(merge, input));
		if (LIKELY(!burst_is_empty(&input->burst))) {
			input->reached = burst_first(&input->burst)->time;
			return NULL;
		}
		input->has_item = false;
		if (input->is_timed) {
			input->reached = item->kind == ITEM_SAMPLE ? item->sample->time
								   : item->sideband->time;
			return NULL;
		}
		*is_ready = false;
		if (input->error) {
			merge->failures++;
			report_error(&merge->tool->report, TAKE(input->error));
			return end_input(merge, input);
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
		*is_ready = true;
	}
}

/*
 * For a file whose first item with a time has just been found. Of the files of a long recording,
 * only one at a time then holds the processes and mappings that each of them starts with.
 */
static void park(struct merge *merge, struct merge_input *input)
{
	const struct input *file = source_input(input->source);

	input->is_packed = file->decompressor && file->mapping.size <= MIB &&
			   source_format(input->source) == SOURCE_SAMPLES;
	input->is_parked = source_rewind(input->source);
	merge->active -= input->is_parked;
}

/* The output may be on the same file system, and matters more than temporary files do. */
static bool has_room_to_spare(int fd)
{
	struct statvfs status;

	return !fstatvfs(fd, &status) && (uint64_t)status.f_bavail * status.f_frsize >= 1024 * MIB;
}

/*
 * zstd needs several times the memory of all else, so this trades that for a temporary file. It is
 * a bad trade if the file would be much larger than zstd's window, since TMPDIR may be in memory.
 */
static void unpack(struct merge *merge, struct merge_input *input)
{
	enum { UNPACKED_MAX = 4 * MIB };
	struct input *file = source_input(input->source);
	enum read_status status;

	input_decompress(file);
	struct error *error = input_need(file, UNPACKED_MAX, &status);
	bool is_small = !error && status == READ_END;

	if (is_small) {
		error = input_spool(file);
		merge->lacks_room = error || !has_room_to_spare(file->fd);
	}
	if (error || !is_small)
		input_rewind(file);
	error_destroy(error);
}

/* Reads again up to that item. What precedes it has been written, and any notice given. */
static struct error *wake(struct merge *merge, struct merge_input *input, bool *is_ready)
{
	struct report *report = &merge->tool->report;
	bool was_quiet = report->quiet;

	input->is_parked = false;
	if (++merge->active > MANY_INPUTS && input->is_packed && !merge->lacks_room)
		unpack(merge, input);
	report->quiet = true;
	do
		read_item(merge, input);
	while (!input->error && !input->is_timed && input->item.kind != ITEM_END);
	report->quiet = was_quiet;
	return advance(merge, input, true, is_ready);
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

static inline struct error *write_next(struct merge *merge, struct merge_input *input,
				       bool *is_ready)
{
	bool is_in_burst = !burst_is_empty(&input->burst);
	uint64_t time = merge->heap.items[0].time;

	merge->late += time < merge->written && (is_in_burst || input->item.kind == ITEM_SAMPLE);
	merge->written = MAX(merge->written, time);
	input->has_written = true;
	TRY(put_text(merge, input));
	TRY(is_in_burst ? burst_write_first(&input->burst, merge->writer)
			: put(merge, input, &input->item));
	return advance(merge, input, true, is_ready);
}

static struct error *write_first(struct merge *merge)
{
	struct merge_input *input = merge->heap.items[0].input;
	bool is_ready;

	TRY(UNLIKELY(input->is_parked) ? wake(merge, input, &is_ready)
				       : write_next(merge, input, &is_ready));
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

	for (size_t i = 0; i < merge->tool->inputs.count; i++) {
		if (!inputs[i].is_open)
			continue;
		merge->active++;
		TRY(start_input(merge, &inputs[i], true));
		if (inputs[i].is_open && merge->tool->inputs.count > MANY_INPUTS)
			park(merge, &inputs[i]);
	}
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
	/* Each reset has all of them define their ids again. */
	if (tool->inputs.count > MANY_INPUTS)
		stream_writer_limit_definitions(stream.writer, STREAM_DEFINITIONS_MAX / 2);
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
