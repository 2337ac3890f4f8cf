#include "cells.h"

#include "../common/cache.h"
#include "../common/values.h"
#include "../trace/trace_text.h"
#include "../trace/trace_values.h"

/*
 * For a trace.NAME, by event: the field's index plus one, -1 if there is none, or 0 until sought.
 */
typedef VEC(int) member_list;

struct cells {
	struct printer *printer;
	enum syntax syntax;
	const column_list *columns;
	member_list *members; /* by column */
	struct trace_text *trace;
	struct cache chain_pieces; /* by location */
	frame_list frames;
	struct buffer text; /* a value on its way to being escaped */
};

struct cells *cells_create(struct printer *printer, enum syntax syntax, const column_list *columns)
{
	struct cells *cells = xcalloc(1, sizeof(*cells));

	*cells = (struct cells){ .printer = printer,
				 .syntax = syntax,
				 .columns = columns,
				 .members = xcalloc(columns->count, sizeof(member_list)),
				 .trace = trace_text_create(printer),
				 .chain_pieces.catalog = printer->catalog };
	return cells;
}

void cells_destroy(struct cells *cells)
{
	if (!cells)
		return;
	for (size_t column = 0; column < cells->columns->count; column++)
		vec_release(&cells->members[column]);
	free(cells->members);
	trace_text_destroy(cells->trace);
	cache_release(&cells->chain_pieces);
	vec_release(&cells->frames);
	buffer_release(&cells->text);
	free(cells);
}

void cells_forget_event(struct cells *cells, uint32_t event)
{
	trace_text_forget(cells->trace, event);
	for (size_t column = 0; column < cells->columns->count; column++)
		*vec_slot(&cells->members[column], event) = 0;
}

void cells_notice_unknown_members(const struct cells *cells)
{
	for (size_t column = 0; column < cells->columns->count; column++) {
		bool was_sought = false, was_found = false;

		vec_each(member, &cells->members[column]) {
			was_sought |= *member != 0;
			was_found |= *member > 0;
		}
		if (!was_sought || was_found)
			continue;
		if (cells->columns->items[column].field != FIELD_TRACE_MEMBER)
			report_notice(
				&cells->printer->tool->report,
				"no sample had the field '%s': pfx-filter --durations adds it to %s",
				cells->columns->items[column].name,
				cells->columns->items[column].field == FIELD_DURATION
					? "calls"
					: "system calls");
		else
			report_notice(
				&cells->printer->tool->report,
				"no sample had the field '%s': see pfx-decode --evlist --trace-fields",
				trace_member_name(cells->columns->items[column].name));
	}
}

void add_address_cell(struct buffer *out, enum syntax syntax, uint64_t address)
{
	if (syntax == SYNTAX_JSON)
		buffer_add_char(out, '"');
	add_address(out, address);
	if (syntax == SYNTAX_JSON)
		buffer_add_char(out, '"');
}

void add_cell_lead(struct buffer *out, enum syntax syntax, bool is_first, const char *name)
{
	if (syntax == SYNTAX_JSON) {
		buffer_add_char(out, is_first ? '{' : ',');
		add_text_cell(out, syntax, bytes_of_string(name));
		buffer_add_char(out, ':');
	} else if (!is_first) {
		buffer_add_char(out, syntax == SYNTAX_CSV ? ',' : '\t');
	}
}

enum scope field_scope(enum field field)
{
	if (FIELD_BIT(field) & (F(HOST) | F(EVENT)))
		return BY_EVENT;
	if (FIELD_BIT(field) & (F(COMM) | F(PID) | F(TID)))
		return BY_THREAD;
	if (FIELD_BIT(field) &
	    (F(IP) | F(SYM) | F(SYMOFF) | F(DSO) | F(DSOFF) | F(SRCLINE) | F(BUILD_ID)))
		return BY_LOCATION;
	return BY_SAMPLE;
}

/* The functions from here on add a cell and return true, or add nothing and return false. */

static bool text_cell(const struct cells *cells, const char *text, struct buffer *out)
{
	if (text)
		add_text_cell(out, cells->syntax, bytes_of_string(text));
	return text;
}

/* What has been added to cells->text, without the space around it. */
static bool spelled_cell(struct cells *cells, struct buffer *out)
{
	struct bytes text = buffer_bytes(&cells->text);

	while (text.size && text.data[text.size - 1] == ' ')
		text.size--;
	while (text.size && text.data[0] == ' ')
		text = bytes_of(text.data + 1, text.size - 1);
	if (text.size)
		add_text_cell(out, cells->syntax, text);
	cells->text.size = 0;
	return text.size;
}

static bool address_cell(const struct cells *cells, uint64_t address, struct buffer *out)
{
	add_address_cell(out, cells->syntax, address);
	return true;
}

static bool number_cell(uint64_t number, struct buffer *out)
{
	text_add_unsigned(out, number, 0);
	return true;
}

static bool time_cell(struct printer *printer, uint64_t time, struct buffer *out)
{
	uint64_t shown = printer_time(printer, time);

	if (UNLIKELY(shown > time)) { /* it came late, and so before the one that it counts from */
		buffer_add_char(out, '-');
		shown = -shown;
	}
	add_whole_seconds(out, shown, 0);
	add_decimals(out, shown, true);
	return true;
}

static bool id_cell(int32_t id, struct buffer *out)
{
	return id >= 0 && number_cell(id, out);
}

static bool frame_cell(struct cells *cells, enum field field, const struct frame *frame,
		       struct buffer *out)
{
	struct printer *printer = cells->printer;
	const struct site *site = frame->site;
	const struct module *module = site_module(printer->catalog, site);

	switch (field) {
	case FIELD_IP:
		return address_cell(cells, frame->location->address, out);
	case FIELD_SYM:
		printer_check_site(printer, site, SITE_NAMED);
		return text_cell(cells, frame->name ?: "[unknown]", out);
	case FIELD_SYMOFF:
		return site->symbol &&
		       address_cell(cells,
				    site->offset - site_symbol(printer->catalog, site)->start, out);
	case FIELD_DSO:
		return text_cell(cells, module ? module->name : "[unknown]", out);
	case FIELD_DSOFF:
		return module && address_cell(cells, site->offset, out);
	case FIELD_BUILD_ID:
		return module && module_build_id(module)->size &&
		       text_cell(cells, build_id_text(module_build_id(module)).hex, out);
	default:
		printer_check_site(printer, site, SITE_LINED);
		if (!frame->line.file)
			return text_cell(cells, "[unknown]", out);
		add_source_line(&cells->text, printer, frame);
		return spelled_cell(cells, out);
	}
}

static void add_json_frame(struct cells *cells, const struct frame *frame, struct buffer *out)
{
	static const enum field fields[] = { FIELD_IP,	FIELD_SYM,   FIELD_SYMOFF,
					     FIELD_DSO, FIELD_DSOFF, FIELD_BUILD_ID };

	for (size_t i = 0; i < COUNT_OF(fields); i++) {
		buffer_printf(out, "%c\"%s\":", i ? ',' : '{', field_infos[fields[i]].name);
		if (!frame_cell(cells, fields[i], frame, out))
			buffer_add_string(out, "null");
	}
	buffer_printf(out, ",\"inlined\":%s,\"file\":", frame->is_inlined ? "true" : "false");
	if (frame->line.file) {
		text_cell(cells, catalog_string(cells->printer->catalog, frame->line.file), out);
		buffer_printf(out, ",\"line\":%u},", frame->line.number);
	} else {
		buffer_add_string(out, "null,\"line\":null},");
	}
}

static void add_chain_name(struct cells *cells, const struct frame *frame, struct buffer *out)
{
	printer_check_site(cells->printer, frame->site, SITE_NAMED);
	add_frame_name(out, cells->syntax, frame->name);
	buffer_add_char(out, ';');
}

/* A location's frames, each with a separator after it. */
static const struct piece *chain_piece(struct cells *cells, uint32_t location)
{
	const struct piece *piece = cache_find(&cells->chain_pieces, location);

	if (LIKELY(piece))
		return piece;
	struct buffer *out = cache_begin(&cells->chain_pieces);
	bool ends_chain = printer_expand(cells->printer, location, &cells->frames);

	for (size_t i = 0, count = cells->frames.count; i < count; i++)
		if (cells->syntax == SYNTAX_JSON)
			add_json_frame(cells, &cells->frames.items[i], out);
		else
			add_chain_name(cells, &cells->frames.items[count - 1 - i], out);
	return cache_end(&cells->chain_pieces, location, ends_chain);
}

static bool chain_cell(struct cells *cells, const struct sample *sample, struct buffer *out)
{
	struct ids frames = printer_has_chain(cells->printer, sample)
				    ? printer_frames(cells->printer, sample)
				    : (struct ids){};
	bool is_json = cells->syntax == SYNTAX_JSON, is_csv = cells->syntax == SYNTAX_CSV;

	if (!frames.count && !is_json)
		return false;
	for (size_t i = 0; cells->printer->options->chains.stop_symbols.count && i < frames.count;
	     i++)
		if (chain_piece(cells, frames.items[i])->ends_chain)
			frames.count = i + 1;
	buffer_add_string(out, is_json ? "[" : is_csv ? "\"" : "");
	size_t start = out->size;

	for (size_t i = 0; i < frames.count; i++) {
		const struct piece *piece =
			chain_piece(cells, frames.items[is_json ? i : frames.count - 1 - i]);

		if (is_csv && out->size == start && piece->size &&
		    starts_formula((char)cache_bytes(&cells->chain_pieces, piece).data[0]))
			buffer_add_char(out, '\'');
		cache_copy(&cells->chain_pieces, piece, out);
	}
	out->size -= out->size > start;
	buffer_add_string(out, is_json ? "]" : is_csv ? "\"" : "");
	return true;
}

static bool trace_field_cell(struct cells *cells, const struct sample *sample,
			     const struct trace_field *field, struct buffer *out)
{
	bool is_plain = field->kind == TRACE_NUMBER
				? !field->is_pointer && !field->is_code
				: field->kind == TRACE_ARRAY && cells->syntax != SYNTAX_CSV;

	if (is_plain)
		return trace_value(cells->printer, sample, field, out) != VALUE_NONE;
	if (trace_value(cells->printer, sample, field, &cells->text) == VALUE_NONE)
		return false;
	add_text_cell(out, cells->syntax, buffer_bytes(&cells->text));
	cells->text.size = 0;
	return true;
}

static bool member_cell(struct cells *cells, size_t column, const struct sample *sample,
			struct buffer *out)
{
	int *member = vec_slot(&cells->members[column], sample->event);

	if (*member < 0)
		return false;
	const struct tracepoint *tracepoint = printer_tracepoint(cells->printer, sample->event);

	if (UNLIKELY(!*member)) {
		const struct column *sought = &cells->columns->items[column];
		const struct trace_field *field =
			field_member(sought->field, sought->name,
				     sample_event(cells->printer->catalog, sample), tracepoint);

		*member = field ? (int)(field - tracepoint->fields.items) + 1 : -1;
	}
	return *member > 0 &&
	       trace_field_cell(cells, sample, &tracepoint->fields.items[*member - 1], out);
}

static bool trace_cell(struct cells *cells, const struct sample *sample, struct buffer *out)
{
	if (!sample_has(sample, PART_PAYLOAD))
		return false;
	if (cells->syntax != SYNTAX_JSON) {
		trace_text_add_raw(cells->trace, sample, &cells->text);
		return spelled_cell(cells, out);
	}
	const struct tracepoint *tracepoint = printer_tracepoint(cells->printer, sample->event);
	size_t start = out->size;

	if (!tracepoint)
		return false;
	vec_each(field, &tracepoint->fields) {
		if (field->is_common)
			continue;
		buffer_add_char(out, out->size == start ? '{' : ',');
		text_cell(cells, field->name, out);
		buffer_add_char(out, ':');
		if (!trace_field_cell(cells, sample, field, out))
			buffer_add_string(out, "null");
	}
	buffer_add_string(out, out->size == start ? "{}" : "}");
	return true;
}

/* The fields that most recordings do without. */
static bool detail_cell(struct cells *cells, enum field field, const struct sample *sample,
			struct buffer *out)
{
	struct printer *printer = cells->printer;
	const struct event *event = sample_event(printer->catalog, sample);
	const struct host *host = sample_host(printer->catalog, sample);
	struct weights weights = sample_weights(sample, event->attr.sample_type);

	if (field_infos[field].sample_type && !event_samples(event, field_infos[field].sample_type))
		return false;
	switch (field) {
	case FIELD_ADDR:
		return address_cell(cells, sample_number(sample, PART_ADDRESS), out);
	case FIELD_PHYS_ADDR:
		return address_cell(cells, sample_number(sample, PART_PHYSICAL_ADDRESS), out);
	case FIELD_DATA_SRC:
		return address_cell(cells, sample_data_source(sample), out);
	case FIELD_WEIGHT:
		return number_cell(weights.weight, out);
	case FIELD_INS_LAT:
		return number_cell(weights.instruction_latency, out);
	case FIELD_RETIRE_LAT:
		return number_cell(weights.retire_latency, out);
	case FIELD_DATA_PAGE_SIZE:
		return number_cell(sample_number(sample, PART_DATA_PAGE_SIZE), out);
	case FIELD_CODE_PAGE_SIZE:
		return number_cell(sample_number(sample, PART_CODE_PAGE_SIZE), out);
	case FIELD_CGROUP:
		return text_cell(cells,
				 machine_cgroup(printer->machine, event->host,
						sample_number(sample, PART_CGROUP)),
				 out);
	case FIELD_TOD:
		if ((host->flags & HOST_WALL_CLOCK) && sample->time != NO_TIME)
			add_time_of_day(&cells->text, sample->time + host->wall_offset, true);
		break;
	case FIELD_MISC:
		add_misc(&cells->text, sample_misc(printer->catalog, sample), 0);
		break;
	case FIELD_IREGS:
	case FIELD_UREGS:
		add_registers(&cells->text, printer, sample,
			      field == FIELD_IREGS ? PART_INTR_REGS : PART_USER_REGS);
		break;
	case FIELD_BPF_OUTPUT:
		if (event_is_software(event, PERF_COUNT_SW_BPF_OUTPUT))
			text_add_hex_bytes(&cells->text, sample_bytes(sample, PART_PAYLOAD));
		break;
	default:
		add_branches(&cells->text, printer, sample, field, 0);
	}
	return spelled_cell(cells, out);
}

static inline bool any_cell(struct cells *cells, size_t column, const struct sample *sample,
			    struct buffer *out)
{
	const struct catalog *catalog = cells->printer->catalog;
	enum field field = cells->columns->items[column].field;

	switch (field) {
	case FIELD_TIME:
		return sample->time != NO_TIME && time_cell(cells->printer, sample->time, out);
	case FIELD_CPU:
		return id_cell(sample->cpu, out);
	case FIELD_PERIOD:
		return number_cell(sample->period, out);
	case FIELD_CALLCHAIN:
		return chain_cell(cells, sample, out);
	case FIELD_TRACE:
		return trace_cell(cells, sample, out);
	case FIELD_DURATION:
	case FIELD_SYSCALL:
	case FIELD_ERRNO:
	case FIELD_TRACE_MEMBER:
		return member_cell(cells, column, sample, out);
	case FIELD_HOST:
		return text_cell(cells, sample_host(catalog, sample)->name, out);
	case FIELD_EVENT:
		return text_cell(cells, sample_event(catalog, sample)->name, out);
	case FIELD_COMM:
		return text_cell(
			cells, catalog_string(catalog, sample_thread(catalog, sample)->name), out);
	case FIELD_PID:
		return id_cell(sample_thread(catalog, sample)->pid, out);
	case FIELD_TID:
		return id_cell(sample_thread(catalog, sample)->tid, out);
	default:
		break;
	}
	if (field_scope(field) != BY_LOCATION)
		return detail_cell(cells, field, sample, out);
	struct frame frame = location_frame(cells->printer->catalog, sample->location);

	return frame_cell(cells, field, &frame, out);
}

void cells_add(struct cells *cells, size_t column, const struct sample *sample, struct buffer *out)
{
	if (!any_cell(cells, column, sample, out) && cells->syntax == SYNTAX_JSON)
		buffer_add_string(out, "null");
}
