/* --format text: what perf script prints. */
#include <ctype.h>

#include "../common/cache.h"
#include "../common/format.h"
#include "../common/values.h"
#include "../trace/trace_text.h"
#include "../trace/trace_values.h"
#include "machine/sideband_text.h"
#include "text_fields.h"
#include "text_places.h"

#define BEFORE_PLACE (F(ADDR) | F(DATA_SRC) | F(WEIGHT) | F(INS_LAT) | F(RETIRE_LAT) | F(CGROUP))
#define AFTER_PLACE                                                                                \
	(F(IREGS) | F(UREGS) | F(BRSTACK) | F(BRSTACKSYM) | F(BRSTACKOFF) | F(PHYS_ADDR) |         \
	 F(DATA_PAGE_SIZE) | F(CODE_PAGE_SIZE))

/* How the lines of some events look. Events with the same fields share one, and its caches. */
struct layout {
	field_set fields, requested;
	bool has_chains;
	struct cache threads;
	struct memo starts[64]; /* the starts of recent lines, up to the decimals of the time */
	struct text_places *places;
};

struct event_text {
	struct layout *layout; /* once it has been needed */
	bool is_usual;	       /* with that layout, it needs none of the rare fields and options */
	struct buffer label;   /* the event's name, aligned */
	struct memo period;    /* the text of the last period, with the label after it */
};

struct text {
	struct printer *printer;
	VEC(struct layout *) layouts;
	VEC(struct event_text) events;
	struct trace_text *trace;
	size_t name_width, source_width;
	VEC(bool) has_header; /* by host */
};

static struct error *create(struct printer *printer, void **state)
{
	struct text *text = *state = xcalloc(1, sizeof(*text));

	text->printer = printer;
	text->trace = trace_text_create(printer);
	return NULL;
}

static void destroy(void *state)
{
	struct text *text = state;

	vec_each(layout, &text->layouts) {
		cache_release(&(*layout)->threads);
		text_places_destroy((*layout)->places);
		free(*layout);
	}
	vec_each(event, &text->events)
		buffer_release(&event->label);
	vec_release(&text->layouts);
	vec_release(&text->events);
	vec_release(&text->has_header);
	trace_text_destroy(text->trace);
	free(text);
}

static bool is_usual(const struct event *event, field_set fields,
		     const struct print_options *options)
{
	return (fields & F(TIME)) && !event_is_software(event, PERF_COUNT_SW_BPF_OUTPUT) &&
	       !(fields & (F(TRACE_MEMBER) | CALL_FIELDS | BEFORE_PLACE | AFTER_PLACE)) &&
	       !options->nanoseconds && !options->relative_time && !options->delta_time;
}

static NEVER_INLINE struct error *choose_layout(struct text *text, uint32_t id,
						struct layout **result)
{
	const struct event *event = catalog_event(text->printer->catalog, id);
	struct layout wanted = { .threads.catalog = text->printer->catalog };

	TRY(text_fields_of(text->printer, event, &wanted.fields, &wanted.requested));
	wanted.has_chains = (wanted.fields & F(IP)) && event_has_chains(event) &&
			    !text->printer->options->chains.is_hidden;
	text->events.items[id].is_usual = is_usual(event, wanted.fields, text->printer->options);
	vec_each(known, &text->layouts) {
		if ((*known)->fields == wanted.fields && (*known)->requested == wanted.requested &&
		    (*known)->has_chains == wanted.has_chains) {
			*result = *known;
			return NULL;
		}
	}
	wanted.places = text_places_create(text->printer, wanted.fields, wanted.requested);
	*result = memcpy(xcalloc(1, sizeof(wanted)), &wanted, sizeof(wanted));
	vec_push(&text->layouts, *result);
	return NULL;
}

static void add_name(struct buffer *out, const char *name)
{
	text_add_escaped(out, bytes_of_string(name ?: "[unknown]"));
}

static void add_right_aligned(struct buffer *out, const char *name, size_t width)
{
	buffer_fill(out, ' ', width - MIN(strlen(name), width));
	add_name(out, name);
}

static const struct piece *spell_thread(const struct catalog *catalog, struct layout *layout,
					uint32_t id)
{
	const struct thread *thread = catalog_thread(catalog, id);
	struct buffer *out = cache_begin(&layout->threads);
	field_set ids = layout->fields & (F(PID) | F(TID));

	if (layout->fields & F(HOST)) {
		add_name(out, catalog_host(catalog, thread->host)->name);
		buffer_add_char(out, ' ');
	}
	if (layout->fields & F(COMM)) {
		add_right_aligned(out, catalog_string(catalog, thread->name),
				  layout->has_chains ? 0 : 16);
		buffer_add_char(out, ' ');
	}
	if (ids == (F(PID) | F(TID)))
		buffer_printf(out, "%7d/%-7d ", thread->pid, thread->tid);
	else if (ids)
		buffer_printf(out, "%7d ", ids == F(PID) ? thread->pid : thread->tid);
	return cache_end(&layout->threads, id, false);
}

static void add_thread_and_cpu(struct printer *printer, struct layout *layout, uint32_t thread,
			       int32_t cpu)
{
	struct buffer *out = &printer->output.buffer;

	cache_copy(&layout->threads,
		   cache_find(&layout->threads, thread)
			   ?: spell_thread(printer->catalog, layout, thread),
		   out);
	if (!(layout->fields & F(CPU)))
		return;
	buffer_add_char(out, '[');
	if (cpu < 0)
		buffer_printf(out, "%03d", cpu);
	else
		text_add_zero_padded(out, cpu, 3);
	buffer_add_string(out, "] ");
}

static void add_misc_column(struct buffer *out, uint16_t misc, enum sideband_kind kind)
{
	enum { WIDTH = 6 };
	size_t start = out->size;

	add_misc(out, misc, kind);
	buffer_fill(out, ' ', WIDTH - MIN(out->size - start, WIDTH - 1));
}

/* The columns up to the time. `kind` is a sideband record's, or 0 for a sample. */
struct line_start {
	uint32_t thread;
	int32_t cpu;
	uint64_t time;
	uint16_t misc, kind;
};

static NEVER_INLINE void spell_start(struct printer *printer, struct layout *layout,
				     struct line_start line, uint64_t shown_time)
{
	struct buffer *out = &printer->output.buffer;
	const struct catalog *catalog = printer->catalog;

	add_thread_and_cpu(printer, layout, line.thread, line.cpu);
	if (layout->fields & F(MISC))
		add_misc_column(out, line.misc, line.kind);
	if (layout->fields & F(TOD)) {
		const struct host *host =
			catalog_host(catalog, catalog_thread(catalog, line.thread)->host);

		add_time_of_day(out, line.time + host->wall_offset, printer->options->nanoseconds);
		buffer_add_char(out, ' ');
	}
	if (layout->fields & F(TIME))
		add_whole_seconds(out, shown_time, 5);
}

/* The memo for the start of a line, and the key that it must have. */
struct start_memo {
	struct memo *memo;
	uint64_t thread, second_and_cpu;
};

static ALWAYS_INLINE struct start_memo find_start(const struct printer *printer,
						  struct layout *layout, uint32_t thread,
						  int32_t cpu, uint64_t time)
{
	return (struct start_memo){
		.memo = &layout->starts[(thread + 8 * (unsigned)cpu) % COUNT_OF(layout->starts)],
		/* With the generation, the memo of a thread's id does not outlast a reset. */
		.thread = printer->catalog->generation + thread,
		.second_and_cpu = time / NS_PER_SECOND << 24 | (cpu & 0xffffff),
	};
}

static ALWAYS_INLINE void add_start(struct printer *printer, struct layout *layout,
				    struct line_start line)
{
	struct buffer *out = &printer->output.buffer;
	uint64_t time = printer_time(printer, line.time);
	struct start_memo known = find_start(printer, layout, line.thread, line.cpu, time);
	size_t start = out->size;

	if (!memo_copy(known.memo, known.thread, known.second_and_cpu, out)) {
		spell_start(printer, layout, line, time);
		if (!(layout->fields & (F(MISC) | F(TOD))))
			memo_keep(known.memo, known.thread, known.second_and_cpu, out, start);
	}
	if (layout->fields & F(TIME)) {
		add_decimals(out, time, printer->options->nanoseconds);
		buffer_add(out, ": ", 2);
	}
}

static NEVER_INLINE void spell_label(struct text *text, struct event_text *event,
				     const struct sample *sample, struct buffer *out)
{
	field_set fields = event->layout->fields;
	size_t start = out->size;

	if (UNLIKELY(!event->label.size) && (fields & F(EVENT))) {
		add_right_aligned(&event->label, sample_event(text->printer->catalog, sample)->name,
				  text->name_width);
		buffer_add_string(&event->label, ": ");
	}
	if (fields & F(PERIOD)) {
		text_add_unsigned(out, sample->period, 10);
		buffer_add_char(out, ' ');
	}
	buffer_add_bytes(out, buffer_bytes(&event->label));
	memo_keep(&event->period, sample->period, 0, out, start);
}

static NEVER_INLINE void add_trace_members(struct printer *printer, const struct sample *sample,
					   struct buffer *out)
{
	const struct tracepoint *tracepoint = printer_tracepoint(printer, sample->event);
	AUTO(buffer_release) struct buffer value = {};
	size_t start = out->size;

	vec_each(word, &printer->options->fields) {
		if (word->type != ANY_TYPE && word->type != PERF_TYPE_TRACEPOINT)
			continue;
		if (word->action == WORD_CLEAR)
			out->size = start;
		const struct trace_field *field =
			word->action == WORD_ADD
				? field_member(word->field, word->name,
					       sample_event(printer->catalog, sample), tracepoint)
				: NULL;

		value.size = 0;
		if (!field || trace_value(printer, sample, field, &value) == VALUE_NONE)
			continue;
		buffer_printf(out, "%s=", field->name);
		text_add_escaped(out, buffer_bytes(&value));
		buffer_add_char(out, ' ');
	}
}

static void add_data_address(struct printer *printer, field_set fields, const struct sample *sample,
			     struct buffer *out)
{
	struct ids place = sample_ids(sample, PART_ADDRESS_LOCATION);

	text_add_hex(out, sample_number(sample, PART_ADDRESS), 16);
	if (!place.count)
		return;
	struct frame frame = location_frame(printer->catalog, place.items[0]);
	size_t start = out->size;

	if (fields & F(SYM)) {
		buffer_add_char(out, ' ');
		add_symbol(out, printer, &frame, fields);
	}
	if (fields & F(DSO))
		add_module(out, printer, frame.site, fields);
	text_escape_from(out, start);
}

/* The column is as wide as the widest value so far. */
static void add_data_source_column(struct text *text, uint64_t source, struct buffer *out)
{
	enum { WIDTH_MAX = 99 };
	size_t start = out->size;

	text_add_hex(out, source, 16);
	buffer_add_char(out, ' ');
	add_data_source(out, source);
	out->size = MIN(out->size, start + WIDTH_MAX);
	text->source_width = MAX(text->source_width, out->size - start);
	buffer_fill(out, ' ', start + text->source_width - out->size);
}

static NEVER_INLINE void add_before_place(struct text *text, field_set fields,
					  const struct sample *sample, struct buffer *out)
{
	struct printer *printer = text->printer;
	const struct event *event = sample_event(printer->catalog, sample);
	struct weights weights = sample_weights(sample, event->attr.sample_type);

	if (fields & F(ADDR))
		add_data_address(printer, fields, sample, out);
	if (fields & F(DATA_SRC))
		add_data_source_column(text, sample_data_source(sample), out);
	if (fields & F(WEIGHT))
		text_add_unsigned(out, weights.weight, 16);
	if (fields & F(INS_LAT))
		text_add_unsigned(out, weights.instruction_latency, 16);
	if (fields & F(RETIRE_LAT))
		text_add_unsigned(out, weights.retire_latency, 16);
	if (fields & F(CGROUP)) {
		buffer_add_char(out, ' ');
		add_name(out, machine_cgroup(printer->machine, event->host,
					     sample_number(sample, PART_CGROUP))
				      ?: "unknown");
	}
}

static void add_bpf_output(struct buffer *out, struct bytes data, const char *newline)
{
	enum { ROW = 8 };
	size_t length = 0, zeros = 0;

	buffer_add_string(out, newline);
	for (size_t row = 0; row < data.size; row += ROW) {
		buffer_printf(out, "%17s %04zx:", row ? "" : "BPF output:", row);
		for (size_t i = row; i < row + ROW; i++)
			buffer_printf(out, i < data.size ? " %02x" : "   ",
				      i < data.size ? data.data[i] : 0);
		buffer_add_string(out, "  ");
		for (size_t i = row; i < row + ROW; i++)
			buffer_add_char(out, (char)(i >= data.size	    ? ' '
						    : isprint(data.data[i]) ? data.data[i]
									    : '.'));
		buffer_add_string(out, newline);
	}
	while (length < data.size && isprint(data.data[length]))
		length++;
	while (length + zeros < data.size && !data.data[length + zeros])
		zeros++;
	if (zeros && length + zeros == data.size)
		buffer_printf(out, "%17s \"%s\"%s", "BPF string:", data.data, newline);
}

static NEVER_INLINE void add_after_place(struct printer *printer, field_set fields,
					 const struct sample *sample, struct buffer *out)
{
	field_set branch_styles = fields & (F(BRSTACK) | F(BRSTACKSYM) | F(BRSTACKOFF));
	size_t start = out->size;

	if (fields & F(IREGS))
		add_registers(out, printer, sample, PART_INTR_REGS);
	if (fields & F(UREGS))
		add_registers(out, printer, sample, PART_USER_REGS);
	if (branch_styles)
		add_branches(out, printer, sample, __builtin_ctzll(branch_styles), fields);
	text_escape_from(out, start);
	if ((fields & F(BPF_OUTPUT)) &&
	    event_is_software(sample_event(printer->catalog, sample), PERF_COUNT_SW_BPF_OUTPUT))
		add_bpf_output(out, sample_bytes(sample, PART_PAYLOAD),
			       printer->options->one_line ? " " : "\n");
	if (fields & F(PHYS_ADDR))
		text_add_hex(out, sample_number(sample, PART_PHYSICAL_ADDRESS), 16);
	if (fields & F(DATA_PAGE_SIZE)) {
		buffer_add_char(out, ' ');
		add_page_size(out, sample_number(sample, PART_DATA_PAGE_SIZE));
	}
	if (fields & F(CODE_PAGE_SIZE)) {
		buffer_add_char(out, ' ');
		add_page_size(out, sample_number(sample, PART_CODE_PAGE_SIZE));
	}
}

static NEVER_INLINE struct error *print_any_sample(struct text *text, const struct sample *sample)
{
	struct printer *printer = text->printer;
	struct event_text *event = vec_slot(&text->events, sample->event);
	struct buffer *out = &printer->output.buffer;

	if (UNLIKELY(!event->layout))
		TRY(choose_layout(text, sample->event, &event->layout));
	field_set fields = event->layout->fields;

	if (UNLIKELY(!fields))
		return NULL;
	add_start(printer, event->layout,
		  (struct line_start){ .thread = sample->thread,
				       .cpu = sample->cpu,
				       .time = sample->time,
				       .misc = UNLIKELY(fields & F(MISC))
						       ? sample_misc(printer->catalog, sample)
						       : 0 });
	if (!memo_copy(&event->period, sample->period, 0, out))
		spell_label(text, event, sample, out);
	if (UNLIKELY(fields & (F(TRACE_MEMBER) | CALL_FIELDS)))
		add_trace_members(printer, sample, out);
	if ((fields & F(TRACE)) && sample_has(sample, PART_PAYLOAD))
		trace_text_add(text->trace, sample, !printer->options->one_line, out);
	if (UNLIKELY(fields & BEFORE_PLACE))
		add_before_place(text, fields, sample, out);
	if (fields & F(IP))
		text_places_add(event->layout->places, sample, out);
	if (UNLIKELY((fields & AFTER_PLACE) ||
		     ((fields & F(BPF_OUTPUT)) && sample_has(sample, PART_PAYLOAD))))
		add_after_place(printer, fields, sample, out);
	buffer_add_char(out, '\n');
	return NULL;
}

/* A quicker way for a usual layout, once the start of the line and the label are in memos. */
static struct error *print_sample(void *state, const struct sample *sample)
{
	struct text *text = state;

	if (UNLIKELY(sample->event >= text->events.count))
		return print_any_sample(text, sample);
	const struct event_text *event = &text->events.items[sample->event];
	struct layout *layout = event->layout;

	if (UNLIKELY(!layout || !event->is_usual))
		return print_any_sample(text, sample);
	struct buffer *out = &text->printer->output.buffer;
	struct start_memo start =
		find_start(text->printer, layout, sample->thread, sample->cpu, sample->time);
	uint32_t microseconds = sample->time % NS_PER_SECOND / 1000;

	if (!memo_has(start.memo, start.thread, start.second_and_cpu) ||
	    !memo_has(&event->period, sample->period, 0))
		return print_any_sample(text, sample);
	char *at = memo_put(start.memo, buffer_room(out, 3 * sizeof(start.memo->bytes)));

	text_put_six_digits(at, microseconds);
	at = mempcpy(at + 6, ": ", 2);
	out->size = memo_put(&event->period, at) - out->data;
	if ((layout->fields & F(TRACE)) && sample_has(sample, PART_PAYLOAD))
		trace_text_add(text->trace, sample, !text->printer->options->one_line, out);
	if (layout->fields & F(IP))
		text_places_add(layout->places, sample, out);
	buffer_add_char(out, '\n');
	return NULL;
}

static bool sideband_is_shown(const struct print_options *options, const struct sideband *sideband)
{
	switch (sideband->kind) {
	case SIDEBAND_COMM:
	case SIDEBAND_FORK:
	case SIDEBAND_EXIT:
		return options->shows[SHOW_TASKS];
	case SIDEBAND_MAP:
		return options->shows[SHOW_MAPS];
	case SIDEBAND_SWITCH:
	case SIDEBAND_SWITCH_CPU:
		return options->shows[SHOW_SWITCHES];
	case SIDEBAND_LOST:
		return options->shows[SHOW_LOSSES];
	case SIDEBAND_NAMESPACES:
		return options->shows[SHOW_NAMESPACES];
	case SIDEBAND_CGROUP:
		return options->shows[SHOW_CGROUPS];
	default:
		return false;
	}
}

static struct error *print_sideband(struct text *text, const struct sideband *sideband)
{
	struct printer *printer = text->printer;
	struct event_text *event = vec_slot(&text->events, sideband->event);

	if (!event->layout)
		TRY(choose_layout(text, sideband->event, &event->layout));
	add_start(printer, event->layout,
		  (struct line_start){ .thread = sideband->thread,
				       .cpu = sideband->cpu,
				       .time = sideband->time,
				       .misc = sideband->misc,
				       .kind = sideband->kind });
	sideband_add_text(sideband, &printer->output.buffer);
	return NULL;
}

/* An event can change the fields of the others of its type, and the width of all names. */
static void learn_event(struct text *text, uint32_t id)
{
	trace_text_forget(text->trace, id);
	text->name_width =
		MAX(text->name_width, strlen(catalog_event(text->printer->catalog, id)->name));
	vec_each(event, &text->events) {
		event->layout = NULL;
		event->label.size = event->period.size = 0;
	}
}

static struct error *take_other(void *state, const struct item *item)
{
	struct text *text = state;
	struct printer *printer = text->printer;

	switch (item->kind) {
	case ITEM_SIDEBAND:
		return sideband_is_shown(printer->options, item->sideband)
			       ? print_sideband(text, item->sideband)
			       : NULL;
	case ITEM_HOST:
		if (printer->options->header && !*vec_slot(&text->has_header, item->id))
			text_add_lines(
				&printer->output.buffer,
				buffer_bytes(
					&catalog_host(printer->catalog, item->id)->header_text));
		*vec_slot(&text->has_header, item->id) = true;
		break;
	case ITEM_EVENT:
		learn_event(text, item->id);
		break;
	default:
		break;
	}
	return NULL;
}

const struct format text_format = {
	.prints_text_items = true,
	.create = create,
	.destroy = destroy,
	.sample = print_sample,
	.other = take_other,
};
