#include "profile/rows.h"

/* What is known about one frame of the table. */
struct frame_facts {
	uint64_t context; /* the event and the key that `row` is for */
	uint32_t row;	  /* an index in the list */
	uint32_t reduced; /* the frame with only the details of rows; 0 until the facts are known */
	bool is_inlined, is_in_focus;
};

struct rows {
	const struct row_options *options;
	struct frame_table *frames;
	row_list list;
	struct map indexes;	       /* by context and reduced frame: an index, plus one */
	VEC(struct frame_facts) facts; /* by frame */
	uint64_t serial;	       /* of the sample that is being added */
};

struct rows *rows_create(const struct row_options *options, struct frame_table *frames)
{
	struct rows *rows = xcalloc(1, sizeof(*rows));

	*rows = (struct rows){ .options = options, .frames = frames };
	return rows;
}

void rows_destroy(struct rows *rows)
{
	if (!rows)
		return;
	vec_each(row, &rows->list) {
		if (row->calls)
			histogram_release(&row->calls->durations);
		free(row->calls);
	}
	vec_release(&rows->list);
	map_release(&rows->indexes);
	vec_release(&rows->facts);
	free(rows);
}

static NEVER_INLINE struct frame_facts *learn_frame(struct rows *rows, uint32_t frame)
{
	const struct row_options *options = rows->options;
	struct frame_facts *facts = vec_slot(&rows->facts, frame);

	*facts = (struct frame_facts){
		.reduced = frame_table_reduce(rows->frames, frame, options->detail),
		.is_inlined = frame_table_get(rows->frames, frame)->kind == FRAME_INLINED,
		.is_in_focus = name_matches(&options->focus, frame_table_name(rows->frames, frame)),
	};
	return facts;
}

static inline struct frame_facts *facts_of(struct rows *rows, uint32_t frame)
{
	return LIKELY(frame < rows->facts.count && rows->facts.items[frame].reduced)
		       ? &rows->facts.items[frame]
		       : learn_frame(rows, frame);
}

static NEVER_INLINE struct row *find_row(struct rows *rows, uint32_t frame, uint64_t context)
{
	struct frame_facts *facts = facts_of(rows, frame);
	uint32_t number = map_get(&rows->indexes, context, facts->reduced);

	if (!number) {
		vec_push(&rows->list, (struct row){ .event = context >> 32,
						    .key = (uint32_t)context,
						    .frame = facts->reduced });
		number = rows->list.count;
		map_put(&rows->indexes, context, facts->reduced, number);
	}
	facts->context = context;
	facts->row = number - 1;
	return &rows->list.items[facts->row];
}

/* A context is never 0, so it matches only facts that are known. */
static inline struct row *row_of(struct rows *rows, uint32_t frame, uint64_t context)
{
	return LIKELY(frame < rows->facts.count && rows->facts.items[frame].context == context)
		       ? &rows->list.items[rows->facts.items[frame].row]
		       : find_row(rows, frame, context);
}

static inline struct row_sums *sums_of(struct row *row, bool is_baseline)
{
	return is_baseline ? &row->baseline : &row->sums;
}

/* The index of the frame that holds the sample's address. The stack is not empty. */
static inline size_t find_holder(struct rows *rows, struct ids frames)
{
	size_t holder = 0;

	while (holder + 1 < frames.count && facts_of(rows, frames.items[holder])->is_inlined)
		holder++;
	return holder;
}

static NEVER_INLINE void add_call(struct row *row, const struct row_sample *sample)
{
	if (!row->calls)
		row->calls = xcalloc(1, sizeof(*row->calls));
	row->calls->errors += sample->has_failed;
	histogram_add(&row->calls->durations, sample->weight);
}

static NEVER_INLINE void add_relatives(struct rows *rows, const struct row_sample *sample,
				       uint64_t context, size_t self)
{
	bool wants_callers = rows->options->relation == ROWS_CALLERS;
	const uint32_t *frames = sample->frames.items;

	for (size_t callee = 0; callee + 1 < sample->frames.count; callee++) {
		if (!facts_of(rows, frames[callee + !wants_callers])->is_in_focus)
			continue;
		struct row *row = row_of(rows, frames[callee + wants_callers], context);

		if (callee == self)
			sums_of(row, sample->is_baseline)->self += sample->weight;
		if (row->last_sample == rows->serial)
			continue;
		row->last_sample = rows->serial;
		row->samples += !sample->is_baseline;
		if (sample->is_duration && !sample->is_baseline)
			add_call(row, sample);
		sums_of(row, sample->is_baseline)->total += sample->weight;
	}
}

/* It is inlined twice, so that the loop has no need to ask about the baseline. */
static ALWAYS_INLINE void add_frames(struct rows *rows, struct ids frames, uint64_t context,
				     uint64_t weight, size_t self, bool is_baseline)
{
	uint64_t serial = rows->serial;
	struct row *row = row_of(rows, frames.items[self], context);

	sums_of(row, is_baseline)->self += weight;
	row->samples += !is_baseline;
	for (size_t i = 0; i < frames.count; i++) {
		row = row_of(rows, frames.items[i], context);
		sums_of(row, is_baseline)->total += row->last_sample == serial ? 0 : weight;
		row->last_sample = serial;
	}
}

void rows_add(struct rows *rows, const struct row_sample *sample)
{
	static const uint32_t no_frame; /* stands for an empty stack */
	struct ids frames = sample->frames.count ? sample->frames : (struct ids){ &no_frame, 1 };
	uint64_t context = (uint64_t)sample->event << 32 | sample->key;
	bool has_lines = rows->options->detail & DETAIL_LINE;
	size_t holder = find_holder(rows, frames), self = has_lines ? 0 : holder;

	rows->serial++;
	if (UNLIKELY(rows->options->relation != ROWS_ALL)) {
		add_relatives(rows, sample, context, self);
	} else if (UNLIKELY(sample->is_baseline)) {
		add_frames(rows, frames, context, sample->weight, self, true);
	} else {
		add_frames(rows, frames, context, sample->weight, self, false);
		if (UNLIKELY(sample->is_duration))
			add_call(row_of(rows, frames.items[self], context), sample);
		if (UNLIKELY(has_lines))
			row_of(rows, frames.items[holder], context)->held += sample->weight;
	}
}

row_list *rows_list(struct rows *rows)
{
	return &rows->list;
}
