#include "tree.h"

#include "colours.h"
#include "labels.h"

enum {
	NUMBER_SIZE_MAX = 13,
	TEXT_RUN_MAX = 1 << 20, /* libxml2 refuses a text node of over ten million bytes */
};

struct tree_writer {
	const struct summary *summary;
	struct output *output;
	size_t run_size; /* of the text since the last break */

	/* These are of the event that is being written. */
	u32_vec last_frames;
	uint64_t last_sums[STACK_SUMS];
	size_t node_count;
};

/* Ends a line or a stack that starts at this offset in the output's buffer. */
static struct error *end_record(struct tree_writer *writer, size_t start)
{
	writer->run_size += writer->output->buffer.size - start;
	if (writer->run_size > TEXT_RUN_MAX) {
		buffer_add_string(&writer->output->buffer, "<!---->");
		writer->run_size = 0;
	}
	return output_drain(writer->output);
}

static void add_field(struct buffer *out, struct bytes text, struct bytes previous)
{
	buffer_add_char(out, '\t');
	if (!bytes_equal(text, previous))
		add_escaped(out, SYNTAX_XML, text);
}

static struct error *write_frames(struct tree_writer *writer)
{
	const struct frame_table *frames = profile_frames(writer->summary->profile);
	struct buffer *out = &writer->output->buffer;
	AUTO(buffer_release) struct buffer storage = {};

	buffer_add_string(out, "<frames>");
	for (uint32_t id = 0; id < frame_table_end(frames); id++) {
		const char *name = id ? frame_table_name(frames, id) : "all";
		bool is_code = frame_table_get(frames, id)->kind != FRAME_LABEL;
		size_t start = out->size;

		buffer_printf(out, "%d\t%s\t#%06x\t", is_code, kind_word(frames, id),
			      frame_colour(frames, id));
		add_escaped(out, SYNTAX_XML, bytes_of_string(name));
		if (is_code) {
			struct short_names names = shorten_name(name, &storage);

			add_field(out, names.qualified, bytes_of_string(name));
			add_field(out, names.function, names.qualified);
		}
		buffer_add_char(out, '\n');
		TRY(end_record(writer, start));
	}
	buffer_add_string(out, "</frames>\n");
	return NULL;
}

static inline char *pack_number(char *at, uint64_t number)
{
	for (; number >= 32; number >>= 5)
		*at++ = (char)('?' + 32 + (number & 31));
	*at = (char)('?' + number);
	return at + 1;
}

static void add_stack(struct tree_writer *writer, const struct stack *stack, struct buffer *out)
{
	struct ids frames = stack->frames;
	u32_vec *last = &writer->last_frames;
	char *at = buffer_room(out, (frames.count + 2 + STACK_SUMS) * NUMBER_SIZE_MAX);
	size_t shared = 0;

	while (shared < MIN(frames.count, last->count) &&
	       frames.items[shared] == last->items[shared])
		shared++;
	at = pack_number(at, shared);
	at = pack_number(at, frames.count - shared);
	vec_reserve(last, frames.count);
	last->count = frames.count;
	for (size_t i = shared; i < frames.count; i++) {
		last->items[i] = frames.items[i];
		at = pack_number(at, frames.items[i]);
	}
	for (int i = 0; i <= (writer->summary->has_baseline ? SUM_BASELINE : SUM_WEIGHT); i++) {
		uint64_t sum = stack->sums[i];

		at = pack_number(at, sum == writer->last_sums[i] ? 0 : sum + (sum < UINT64_MAX));
		writer->last_sums[i] = sum;
	}
	out->size = at - out->data;
	writer->node_count += frames.count - shared;
}

/* `index` is that of the event's first stack, and becomes that of the next event's. */
static struct error *write_event(struct tree_writer *writer, uint32_t id, size_t *index)
{
	const struct profile_event *event = profile_event(writer->summary->profile, id);
	struct stacks *stacks = profile_stacks(writer->summary->profile);
	struct buffer *out = &writer->output->buffer;

	writer->last_frames.count = 0;
	memset(writer->last_sums, 0, sizeof(writer->last_sums));
	writer->node_count = 1;
	buffer_add_string(out, "<event name=\"");
	add_escaped(out, SYNTAX_XML, bytes_of_string(event->name));
	buffer_add_string(out, "\" unit=\"");
	add_escaped(out, SYNTAX_XML, bytes_of_string(event->unit));
	buffer_printf(out, "\" is-time=\"%d\">", event->is_time);
	for (; *index < stacks_count(stacks); ++*index) {
		struct stack stack = stacks_get(stacks, *index);
		size_t start = out->size;

		if (stack.event != id)
			break;
		if (stack.sums[SUM_WEIGHT] || stack.sums[SUM_BASELINE])
			add_stack(writer, &stack, out);
		TRY(end_record(writer, start));
	}
	buffer_printf(out, "<nodes count=\"%zu\"/></event>\n", writer->node_count);
	return NULL;
}

struct error *write_trees(const struct summary *summary)
{
	struct tree_writer writer = { .summary = summary, .output = &summary->printer->output };
	struct error *error = write_frames(&writer);
	size_t index = 0;

	for (uint32_t id = 1; !error && id <= profile_event_count(summary->profile); id++)
		error = write_event(&writer, id, &index);
	vec_release(&writer.last_frames);
	return error;
}
