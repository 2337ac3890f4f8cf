/*
 * --format pprof: a gzipped profile.proto. An address is given as its offset in its module, so
 * that all the processes that run a binary share its locations. A location has the id of its
 * innermost frame in the profile.
 */
#include <libdeflate.h>

#include "../common/escape.h"
#include "profile.pb-c.h"
#include "summary.h"

enum { LABELS_MAX = 4 }; /* the host, the thread, the pid and the tid */

/* What the stacks use a frame for. */
struct frame_use {
	bool is_location;
	uint32_t mapping;		 /* of the location: its id, or 0 */
	uint32_t label_key, label_value; /* in `strings`, for a label */
};

struct mapping_entry {
	Pprof__Mapping message;
	bool is_program;
	uint64_t hits; /* how many frames of samples are in it */
};

struct pprof {
	const struct summary *summary;
	const struct frame_table *frames;
	struct buffer packed;

	struct strings strings;
	struct buffer scratch;
	struct frame_use *uses;		    /* by frame */
	struct strings functions;	    /* the bytes of their names, files and first lines */
	struct map mapping_ids;		    /* by path and build id */
	VEC(struct mapping_entry) mappings; /* by id - 1 */
	uint32_t counted_event;		    /* whose samples are counted in an extra value, or 0 */
};

static void pprof_release(struct pprof *pprof)
{
	buffer_release(&pprof->packed);
	strings_release(&pprof->strings);
	buffer_release(&pprof->scratch);
	free(pprof->uses);
	strings_release(&pprof->functions);
	map_release(&pprof->mapping_ids);
	vec_release(&pprof->mappings);
}

static uint32_t add_string(struct pprof *pprof, const char *text)
{
	pprof->scratch.size = 0;
	add_escaped(&pprof->scratch, SYNTAX_PLAIN, bytes_of_string(text));
	return strings_add(&pprof->strings, buffer_bytes(&pprof->scratch));
}

static uint32_t add_text(struct pprof *pprof, uint32_t text)
{
	return add_string(pprof, frame_table_text(pprof->frames, text));
}

/* Messages that are written one after another count as one, so each item goes in its own. */
static void pack(struct pprof *pprof, const Pprof__Profile *part)
{
	pprof__profile__pack(part,
			     buffer_extend(&pprof->packed, pprof__profile__get_packed_size(part)));
}

#define PACK_ONE(pprof, member, item)                                                              \
	do {                                                                                       \
		Pprof__Profile part = PPROF__PROFILE__INIT;                                        \
		__auto_type pointer = (item);                                                      \
		part.n_##member = 1;                                                               \
		part.member = &pointer;                                                            \
		pack(pprof, &part);                                                                \
	} while (0)

static int64_t pack_sample_type(struct pprof *pprof, const char *name, const char *unit)
{
	Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

	type.type = add_string(pprof, name);
	type.unit = add_string(pprof, unit);
	PACK_ONE(pprof, sample_type, &type);
	return type.type;
}

/* Each event is a sample type. Go's compiler knows a CPU profile by one more, "samples". */
static void pack_head(struct pprof *pprof)
{
	const struct summary *summary = pprof->summary;
	Pprof__Profile head = PPROF__PROFILE__INIT;

	for (uint32_t id = 1; id <= profile_event_count(summary->profile); id++) {
		const struct profile_event *event = profile_event(summary->profile, id);
		int64_t type = pack_sample_type(pprof, event->name,
						event->is_time ? "nanoseconds" : "count");

		if (!head.default_sample_type && event->sums[SUM_WEIGHT])
			head.default_sample_type = type;
		if (!pprof->counted_event && event->sums[SUM_WEIGHT] && event->is_cpu_time)
			pprof->counted_event = id;
	}
	if (pprof->counted_event)
		pack_sample_type(pprof, "samples", "count");
	if (summary->has_wall_clock && summary->start)
		head.time_nanos = (int64_t)(summary->start + summary->wall_offset);
	head.duration_nanos = (int64_t)(summary->end - summary->start);
	pack(pprof, &head);
}

static bool is_program(const struct pprof *pprof, const struct profile_frame *frame)
{
	const char *path = frame_table_text(pprof->frames, frame->path), *name = basename(path);

	return path[0] == '/' && frame->kind != FRAME_KERNEL && frame->kind != FRAME_JIT &&
	       !ends_with(name, ".so") && !strstr(name, ".so.");
}

static uint32_t add_mapping(struct pprof *pprof, const struct profile_frame *frame)
{
	enum { PAGE = 4096 };
	uint32_t id = map_get(&pprof->mapping_ids, frame->path, frame->build_id);
	uint64_t page = frame->instruction / PAGE * PAGE;

	if (!id) {
		struct mapping_entry entry = { .message = PPROF__MAPPING__INIT,
					       .is_program = is_program(pprof, frame) };

		entry.message.id = id = pprof->mappings.count + 1;
		entry.message.memory_start = page;
		entry.message.filename = add_text(pprof, frame->path);
		entry.message.build_id = add_text(pprof, frame->build_id);
		/* Without this, pprof would look for names in whatever file has that path. */
		entry.message.has_functions = true;
		map_put(&pprof->mapping_ids, frame->path, frame->build_id, id);
		vec_push(&pprof->mappings, entry);
	}
	Pprof__Mapping *mapping = &pprof->mappings.items[id - 1].message;

	mapping->memory_start = mapping->file_offset = MIN(mapping->memory_start, page);
	mapping->memory_limit = MAX(mapping->memory_limit, page + PAGE);
	mapping->has_filenames = mapping->has_line_numbers |= frame->file != 0;
	mapping->has_inline_frames |= frame->inlined_into != 0;
	return id;
}

static uint64_t add_function(struct pprof *pprof, const struct profile_frame *frame)
{
	const uint32_t key[] = { frame->name, frame->file, frame->function_line };
	size_t before = pprof->functions.list.count;
	Pprof__Function function = PPROF__FUNCTION__INIT;

	function.id = strings_add(&pprof->functions, bytes_of(key, sizeof(key)));
	if (function.id > before) {
		function.name = add_text(pprof, frame->name);
		function.filename = add_text(pprof, frame->file);
		function.start_line = frame->function_line;
		PACK_ONE(pprof, function, &function);
	}
	return function.id;
}

static void pack_location(struct pprof *pprof, uint32_t id)
{
	const struct profile_frame *innermost = frame_table_get(pprof->frames, id);
	Pprof__Location location = PPROF__LOCATION__INIT;
	AUTO_VEC VEC(Pprof__Line) lines = {};
	AUTO_VEC VEC(Pprof__Line *) pointers = {};

	for (uint32_t next = id; next;) {
		const struct profile_frame *frame = frame_table_get(pprof->frames, next);
		Pprof__Line line = PPROF__LINE__INIT;

		line.function_id = add_function(pprof, frame);
		line.line = frame->line;
		vec_push(&lines, line);
		next = frame->inlined_into;
	}
	vec_each(line, &lines)
		vec_push(&pointers, line);
	location.id = id;
	location.address = innermost->instruction;
	location.line = pointers.items;
	location.n_line = pointers.count;
	if (innermost->path)
		location.mapping_id = pprof->uses[id].mapping = add_mapping(pprof, innermost);
	pprof->uses[id].is_location = true;
	PACK_ONE(pprof, location, &location);
}

/* Replaces `ids` with the stack's locations, innermost first. `frames` has no labels. */
static void find_locations(struct pprof *pprof, struct ids frames, uint64_t samples, u64_vec *ids)
{
	uint32_t covered = 0; /* the next frame, if the last location includes it */

	ids->count = 0;
	for (size_t i = frames.count; i--;) {
		uint32_t id = frames.items[i];
		const struct frame_use *use = &pprof->uses[id];

		if (id != covered) {
			if (!use->is_location)
				pack_location(pprof, id);
			if (use->mapping)
				pprof->mappings.items[use->mapping - 1].hits += samples;
			vec_push(ids, id);
		}
		covered = frame_table_get(pprof->frames, id)->inlined_into;
	}
}

/* Takes the labels off the root of a stack, and returns their number. */
static size_t take_labels(struct pprof *pprof, struct ids *frames, Pprof__Label *labels)
{
	size_t count = 0;

	for (; frames->count && count < LABELS_MAX; frames->items++, frames->count--) {
		const struct profile_frame *frame =
			frame_table_get(pprof->frames, frames->items[0]);
		struct frame_use *use = &pprof->uses[frames->items[0]];

		if (!frame->label)
			break;
		if (!use->label_key) {
			use->label_key = add_text(pprof, frame->label);
			use->label_value = add_text(pprof, frame->name);
		}
		pprof__label__init(&labels[count]);
		labels[count].key = use->label_key;
		labels[count++].str = use->label_value;
	}
	return count;
}

static void pack_samples(struct pprof *pprof)
{
	struct stacks *stacks = profile_stacks(pprof->summary->profile);
	size_t events = profile_event_count(pprof->summary->profile);
	AUTO_FREE int64_t *values = xcalloc(events + 1, sizeof(*values));
	Pprof__Label labels[LABELS_MAX], *pointers[LABELS_MAX];
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	AUTO_VEC u64_vec locations = {};

	for (size_t i = 0; i < LABELS_MAX; i++)
		pointers[i] = &labels[i];
	sample.label = pointers;
	sample.value = values;
	sample.n_value = events + (pprof->counted_event != 0);
	for (size_t i = 0; i < stacks_count(stacks); i++) {
		struct stack stack = stacks_get(stacks, i);

		sample.n_label = take_labels(pprof, &stack.frames, labels);
		find_locations(pprof, stack.frames, stack.sums[SUM_SAMPLES], &locations);
		sample.location_id = locations.items;
		sample.n_location_id = locations.count;
		values[stack.event - 1] = (int64_t)MIN(stack.sums[SUM_WEIGHT], INT64_MAX);
		values[events] =
			stack.event == pprof->counted_event ? (int64_t)stack.sums[SUM_SAMPLES] : 0;
		PACK_ONE(pprof, sample, &sample);
		values[stack.event - 1] = 0;
	}
}

/* pprof takes the first mapping for the main program, which here is the busiest one. */
static int compare_mappings(const void *a, const void *b)
{
	const struct mapping_entry *x = a, *y = b;

	return COMPARE(y->is_program, x->is_program)
		       ?: COMPARE(y->hits, x->hits) ?: COMPARE(x->message.id, y->message.id);
}

static void add_gzipped(struct bytes bytes, struct buffer *out)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(1);

	if (!compressor)
		out_of_memory();
	size_t room = libdeflate_gzip_compress_bound(compressor, bytes.size);

	out->size += libdeflate_gzip_compress(compressor, bytes.data, bytes.size,
					      buffer_room(out, room), room);
	libdeflate_free_compressor(compressor);
}

static struct error *write_pprof(const struct summary *summary)
{
	const struct frame_table *frames = profile_frames(summary->profile);
	AUTO(pprof_release)
	struct pprof pprof = {
		.summary = summary,
		.frames = frames,
		.uses = xcalloc(frame_table_end(frames), sizeof(struct frame_use)),
	};

	pack_head(&pprof);
	pack_samples(&pprof);
	vec_sort(&pprof.mappings, compare_mappings);
	vec_each(mapping, &pprof.mappings)
		PACK_ONE(&pprof, mapping, &mapping->message);
	for (size_t id = 0; id <= pprof.strings.list.count; id++)
		PACK_ONE(&pprof, string_table, (char *)strings_get(&pprof.strings, id));
	add_gzipped(buffer_bytes(&pprof.packed), &summary->printer->output.buffer);
	return NULL;
}

const struct summary_format pprof_summary = {
	.is_document = true,
	.detail = DETAIL_NAME | DETAIL_KIND | DETAIL_PATH | DETAIL_BUILD_ID | DETAIL_LINE |
		  DETAIL_INSTRUCTION,
	.labels = LABEL_COMM | LABEL_HOST,
	.has_separate_labels = true,
	.counts_samples = true,
	.write = write_pprof,
};
