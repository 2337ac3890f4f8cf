#include "bpf_output.h"

#include "exits.h"

struct bpf_output {
	const struct recording *recording;
	struct map followed;		  /* by thread: the time from which it is recorded */
	struct buffer held, held_earlier; /* from this batch, and from the one before */
	struct exits *exits;
	bool comes_late; /* The flight recorder can give a thread's output long after its exit. */
};

static bool is_bpf_output(const struct event *event)
{
	return event_is_software(event, PERF_COUNT_SW_BPF_OUTPUT);
}

struct bpf_output *bpf_output_create(const struct recording *recording)
{
	bool has_output = false;

	vec_each(selector, &recording->selectors->list)
		has_output |= is_bpf_output(&selector->event);
	if (!has_output || settings_target_cpus(recording->settings))
		return NULL;
	struct bpf_output *output = xcalloc(1, sizeof(*output));

	output->recording = recording;
	output->exits = exits_create();
	vec_each(selector, &recording->selectors->list)
		output->comes_late |=
			is_bpf_output(&selector->event) && selector->event.attr.write_backward;
	/* The command is followed only from its exec on. */
	for (size_t i = 0; !recording->command && i < recording->tids.count; i++)
		map_put(&output->followed, recording->tids.items[i], 0, 1);
	return output;
}

void bpf_output_destroy(struct bpf_output *output)
{
	if (!output)
		return;
	map_release(&output->followed);
	buffer_release(&output->held);
	buffer_release(&output->held_earlier);
	exits_destroy(output->exits);
	free(output);
}

static bool is_followed(const struct bpf_output *output, const struct author *author)
{
	uint64_t since = map_get(&output->followed, author->tid, 0);

	return since && since <= author->time;
}

bool bpf_output_holds_back(struct bpf_output *output, const struct raw_record *record,
			   const struct author *author)
{
	if (!output->comes_late)
		exits_note(output->exits, record, author);
	if ((record->type == PERF_RECORD_COMM ||
	     (record->type == PERF_RECORD_FORK && author->event->attr.inherit)) &&
	    !map_get(&output->followed, subject_of(record), 0))
		map_put(&output->followed, subject_of(record), 0, author->time);
	if (record->type != PERF_RECORD_SAMPLE || !is_bpf_output(author->event) ||
	    is_followed(output, author))
		return false;
	/* The record of the task's fork may be in a ring that was drained just too early. */
	buffer_add_bytes(&output->held, record->whole);
	return true;
}

/* Moves the records of known tasks from `held` to `records`, and the others to `rest`, if given. */
static void reconsider(const struct bpf_output *output, struct buffer *held, struct buffer *rest,
		       struct buffer *records)
{
	struct raw_record record;

	for (struct bytes left = buffer_bytes(held); raw_take_record(&left, &record);) {
		struct author author = author_of(output->recording, &record);
		struct buffer *out = is_followed(output, &author) ? records : rest;

		if (out)
			buffer_add_bytes(out, record.whole);
	}
	held->size = 0;
}

void bpf_output_end_batch(struct bpf_output *output, struct buffer *records)
{
	AUTO_VEC u32_vec exited = {};

	reconsider(output, &output->held_earlier, NULL, records);
	reconsider(output, &output->held, &output->held_earlier, records);
	exits_take(output->exits, &exited);
	vec_each(tid, &exited)
		map_remove(&output->followed, *tid, 0);
}
