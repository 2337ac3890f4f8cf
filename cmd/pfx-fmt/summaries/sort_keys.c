#include "sort_keys.h"

#include "../tables/cells.h"
#include "base/cursor.h"
#include "machine/id_table.h"

struct thread_key {
	uint32_t event; /* that the key is for; 0 until there is one */
	uint32_t key;
};

struct sort_keys {
	struct printer *printer;
	enum syntax syntax;
	column_list columns;
	unsigned detail;
	/* What the cells of a sample depend on; BY_LOCATION if all keys are details of frames. */
	enum scope scope;
	struct cells *cells;

	struct strings keys; /* each has a cell and a NUL for every column, even those of frames */
	ID_TABLE(struct thread_key) by_thread;
	struct buffer scratch;
};

static unsigned detail_of(enum field field)
{
	static const unsigned details[FIELD_COUNT] = {
		[FIELD_SYM] = DETAIL_NAME,	    [FIELD_SYMOFF] = DETAIL_SYMBOL_OFFSET,
		[FIELD_DSO] = DETAIL_MODULE,	    [FIELD_DSOFF] = DETAIL_OFFSET,
		[FIELD_SRCLINE] = DETAIL_LINE,	    [FIELD_IP] = DETAIL_ADDRESS,
		[FIELD_BUILD_ID] = DETAIL_BUILD_ID,
	};

	return details[field];
}

struct error *sort_keys_create(struct printer *printer, enum syntax syntax,
			       struct sort_keys **result)
{
	struct sort_keys *keys = *result = xcalloc(1, sizeof(*keys));

	*keys = (struct sort_keys){ .printer = printer, .syntax = syntax, .scope = BY_LOCATION };
	columns_add(&keys->columns, FIELD_SYM);
	columns_add(&keys->columns, FIELD_DSO);
	TRY(error_context(columns_apply(&keys->columns, &printer->options->summary.sort),
			  "--sort"));
	vec_each(column, &keys->columns) {
		keys->detail |= detail_of(column->field);
		keys->scope = MIN(keys->scope, field_scope(column->field));
	}
	keys->cells = cells_create(printer, syntax, &keys->columns);
	return NULL;
}

void sort_keys_destroy(struct sort_keys *keys)
{
	if (!keys)
		return;
	cells_destroy(keys->cells);
	vec_release(&keys->columns);
	strings_release(&keys->keys);
	id_table_release(&keys->by_thread);
	buffer_release(&keys->scratch);
	free(keys);
}

const column_list *sort_keys_columns(const struct sort_keys *keys)
{
	return &keys->columns;
}

unsigned sort_keys_detail(const struct sort_keys *keys)
{
	return keys->detail;
}

void sort_keys_take(struct sort_keys *keys, const struct item *item)
{
	if (item->kind == ITEM_EVENT)
		cells_forget_event(keys->cells, item->id);
	if (item->kind == ITEM_EVENT || item->kind == ITEM_HOST)
		id_table_clear(&keys->by_thread);
}

static NEVER_INLINE uint32_t spell_key(struct sort_keys *keys, const struct sample *sample)
{
	keys->scratch.size = 0;
	for (size_t i = 0; i < keys->columns.count; i++) {
		if (!detail_of(keys->columns.items[i].field))
			cells_add(keys->cells, i, sample, &keys->scratch);
		buffer_add_char(&keys->scratch, '\0');
	}
	return strings_add(&keys->keys, buffer_bytes(&keys->scratch));
}

uint32_t sort_keys_find(struct sort_keys *keys, const struct sample *sample)
{
	if (LIKELY(keys->scope == BY_LOCATION))
		return 0;
	if (keys->scope == BY_SAMPLE)
		return spell_key(keys, sample);
	struct thread_key *known =
		id_table_slot(&keys->by_thread, keys->printer->catalog, sample->thread);

	if (known->event != sample->event)
		*known = (struct thread_key){ .event = sample->event,
					      .key = spell_key(keys, sample) };
	return known->key;
}

void sort_keys_clear(struct sort_keys *keys)
{
	strings_release(&keys->keys);
	id_table_clear(&keys->by_thread);
}

void sort_keys_end_input(struct sort_keys *keys, struct printer *baseline)
{
	cells_notice_unknown_members(keys->cells);
	if (!baseline)
		return;
	cells_destroy(keys->cells);
	keys->printer = baseline;
	keys->cells = cells_create(baseline, keys->syntax, &keys->columns);
	id_table_clear(&keys->by_thread);
}

static char *frame_text(const struct sort_keys *keys, enum field field,
			const struct frame_table *frames, const struct profile_frame *frame)
{
	uint32_t text = field == FIELD_SYM	 ? frame->name
			: field == FIELD_DSO	 ? frame->module
			: field == FIELD_SRCLINE ? frame->file
						 : frame->build_id;

	if (!text)
		return xstrdup("[unknown]");
	if (field != FIELD_SRCLINE)
		return xstrdup(frame_table_text(frames, text));
	return xasprintf("%s:%u", printer_file(keys->printer, frame_table_text(frames, text)),
			 frame->line);
}

void sort_keys_add_cell(const struct sort_keys *keys, size_t column,
			const struct frame_table *frames, const struct row *row, struct buffer *out)
{
	const struct profile_frame *frame = frame_table_get(frames, row->frame);
	enum field field = keys->columns.items[column].field;

	if (!detail_of(field)) {
		struct cursor cells = cursor_of(strings_bytes(&keys->keys, row->key), false);

		while (column--)
			cursor_string(&cells);
		buffer_add_string(out, cursor_string(&cells));
	} else if (field == FIELD_IP || field == FIELD_DSOFF || field == FIELD_SYMOFF) {
		add_address_cell(out, keys->syntax,
				 field == FIELD_IP	? frame->address
				 : field == FIELD_DSOFF ? frame->offset
							: frame->symbol_offset);
	} else {
		AUTO_FREE char *text = frame_text(keys, field, frames, frame);

		add_text_cell(out, keys->syntax, bytes_of_string(text));
	}
}
