#include "profile/rows.h"

#include "profile/weight.h"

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
	vec_release(&rows->list);
	map_release(&rows->indexes);
	vec_release(&rows->facts);
	free(rows);
}

static NEVER_INLINE void learn_frame(struct rows *rows, uint32_t frame)
{
	const struct row_options *options = rows->options;

	*vec_slot(&rows->facts, frame) = (struct frame_facts){
		.reduced = frame_table_reduce(rows->frames, frame, options->detail),
		.is_inlined = frame_table_get(rows->frames, frame)->kind == FRAME_INLINED,
		.is_in_focus = name_matches(&options->focus, frame_table_name(rows->frames, frame)),
	};
}

static inline struct frame_facts *facts_of(struct rows *rows, uint32_t frame)
{
	if (UNLIKELY(frame >= rows->facts.count || !rows->facts.items[frame].reduced))
		learn_frame(rows, frame);
	return &rows->facts.items[frame];
}

static NEVER_INLINE void find_row(struct rows *rows, struct frame_facts *facts, uint64_t context)
{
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
}

/* Adds the sample to the total of a frame's row, unless it has been. Returns the row. */
static inline struct row *add_to_total(struct rows *rows, const struct row_sample *sample,
				       uint32_t frame)
{
	uint64_t context = (uint64_t)sample->event << 32 | sample->key;
	struct frame_facts *facts = facts_of(rows, frame);

	if (UNLIKELY(facts->context != context))
		find_row(rows, facts, context);
	struct row *row = &rows->list.items[facts->row];
	uint64_t *total = sample->is_baseline ? &row->baseline.total : &row->sums.total;

	*total = weight_add(*total, row->last_sample == rows->serial ? 0 : sample->weight);
	row->last_sample = rows->serial;
	return row;
}

static inline void add_to_self(struct row *row, const struct row_sample *sample)
{
	uint64_t *self = sample->is_baseline ? &row->baseline.self : &row->sums.self;

	*self = weight_add(*self, sample->weight);
}

/* The index of the frame that holds the sample's address. The stack is not empty. */
static inline size_t find_holder(struct rows *rows, struct ids frames)
{
	size_t holder = 0;

	while (holder + 1 < frames.count && facts_of(rows, frames.items[holder])->is_inlined)
		holder++;
	return holder;
}

static void add_relatives(struct rows *rows, const struct row_sample *sample, size_t self)
{
	bool wants_callers = rows->options->relation == ROWS_CALLERS;
	const uint32_t *frames = sample->frames.items;

	for (size_t callee = 0; callee + 1 < sample->frames.count; callee++) {
		if (!facts_of(rows, frames[callee + !wants_callers])->is_in_focus)
			continue;
		struct frame_facts *facts = facts_of(rows, frames[callee + wants_callers]);

		find_row(rows, facts, (uint64_t)sample->event << 32 | sample->key);
		struct row *row = &rows->list.items[facts->row];

		row->samples += !sample->is_baseline && row->last_sample != rows->serial;
		add_to_total(rows, sample, frames[callee + wants_callers]);
		if (callee == self)
			add_to_self(row, sample);
	}
}

void rows_add(struct rows *rows, const struct row_sample *sample)
{
	static const uint32_t no_frame; /* stands for an empty stack */
	struct ids frames = sample->frames.count ? sample->frames : (struct ids){ &no_frame, 1 };
	size_t holder = find_holder(rows, frames);
	size_t self = rows->options->detail & DETAIL_LINE ? 0 : holder;

	rows->serial++;
	if (UNLIKELY(rows->options->relation != ROWS_ALL)) {
		add_relatives(rows, sample, self);
		return;
	}
	for (size_t i = 0; i <= holder; i++) {
		struct row *row = add_to_total(rows, sample, frames.items[i]);

		if (i == self) {
			add_to_self(row, sample);
			row->samples += !sample->is_baseline;
		}
		if (i == holder && !sample->is_baseline)
			row->held = weight_add(row->held, sample->weight);
	}
	for (size_t i = holder + 1; i < frames.count; i++)
		add_to_total(rows, sample, frames.items[i]);
}

row_list *rows_list(struct rows *rows)
{
	return &rows->list;
}
