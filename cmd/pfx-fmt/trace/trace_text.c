#include "trace_text.h"

#include <ctype.h>
#include <traceevent/event-parse.h>

#include "base/text.h"
#include "call_text.h"
#include "trace_library.h"

/*
 * How one event is printed: as a call, by steps if its format allows, and otherwise by
 * libtraceevent.
 */
struct trace_printing {
	bool is_prepared, needs_no_escapes;
	const struct tracepoint *tracepoint;
	struct call_text *call;
	struct trace_steps *steps;
	struct trace_library *library;
};

struct trace_text {
	struct printer *printer;
	VEC(struct trace_printing) events;
	const struct sample *sample; /* that is being printed */
};

struct trace_text *trace_text_create(struct printer *printer)
{
	struct trace_text *text = xcalloc(1, sizeof(*text));

	text->printer = printer;
	return text;
}

void trace_text_forget(struct trace_text *text, uint32_t event)
{
	struct trace_printing *printing = vec_slot(&text->events, event);

	call_text_destroy(printing->call);
	trace_steps_destroy(printing->steps);
	trace_library_destroy(printing->library);
	*printing = (struct trace_printing){};
}

void trace_text_destroy(struct trace_text *text)
{
	if (!text)
		return;
	for (size_t event = 0; event < text->events.count; event++)
		trace_text_forget(text, event);
	vec_release(&text->events);
	free(text);
}

const char *trace_function(struct printer *printer, const struct sample *sample, uint64_t address,
			   uint64_t *start)
{
	struct ids mentioned = sample_ids(sample, PART_TRACE_LOCATIONS);

	for (size_t i = 0; i < mentioned.count; i++) {
		struct frame frame = location_frame(printer->catalog, mentioned.items[i]);

		if (frame.location->address != address ||
		    frame.location->mode != PERF_RECORD_MISC_KERNEL)
			continue;
		printer_check_site(printer, frame.site, SITE_NAMED);
		if (frame.name)
			*start = address - (frame.site->offset -
					    site_symbol(printer->catalog, frame.site)->start);
		return frame.name;
	}
	return NULL;
}

static const char *find_function(void *context, uint64_t address, uint64_t *start)
{
	struct trace_text *text = context;

	return trace_function(text->printer, text->sample, address, start);
}

static NEVER_INLINE void prepare(struct trace_text *text, struct trace_printing *printing)
{
	const struct event *event = sample_event(text->printer->catalog, text->sample);

	printing->is_prepared = true;
	printing->tracepoint = printer_tracepoint(text->printer, text->sample->event);
	if (printing->tracepoint && event_has_durations(event))
		printing->call = call_text_create(printing->tracepoint, event_has_syscalls(event));
	if (!printing->tracepoint || printing->call)
		return;
	printing->steps = trace_steps_create(printing->tracepoint);
	if (printing->steps)
		printing->needs_no_escapes = trace_steps_need_no_escapes(printing->steps);
	else
		printing->library = trace_library_create(
			printing->tracepoint, sample_host(text->printer->catalog, text->sample));
}

/* Whether a line break in the text can be other than part of a name. */
static bool may_have_lines(const struct tracepoint *tracepoint, struct bytes payload)
{
	struct bytes value;

	if (tracepoint->can_print && !strchr(tracepoint->parsed->print_fmt.format, '\\'))
		return false;
	vec_each(field, &tracepoint->fields)
		if (field->kind == TRACE_STRING &&
		    (strstr(field->name, "comm") || strstr(field->name, "name")) &&
		    trace_bytes(field, payload, &value) &&
		    (memchr(value.data, '\n', value.size) || memchr(value.data, '\t', value.size)))
			return false;
	return true;
}

/* A frame's line starts with a tab, and a sample's has a time, such as "12.345678: ". */
static bool could_forge_line(struct bytes text)
{
	const uint8_t *newline = memchr(text.data, '\n', text.size);

	for (const uint8_t *at = newline; at && at + 1 < text.data + text.size; at++)
		if ((at[0] == '\n' && at[1] == '\t') ||
		    (isdigit(at[0]) && at[1] == ':' && memchr(newline, '.', at - newline)))
			return true;
	return false;
}

void trace_text_add_raw(struct trace_text *text, const struct sample *sample, struct buffer *out)
{
	struct trace_printing *printing = vec_slot(&text->events, sample->event);
	struct bytes payload = sample_bytes(sample, PART_PAYLOAD);

	text->sample = sample;
	if (UNLIKELY(!printing->is_prepared))
		prepare(text, printing);
	if (printing->steps)
		trace_steps_run(printing->steps, payload, find_function, text, out);
	else if (printing->call)
		call_text_add(printing->call, sample, text->printer->options->nanoseconds, out);
	else if (printing->library)
		buffer_add_bytes(
			out, trace_library_run(printing->library, payload, find_function, text));
}

void trace_text_add(struct trace_text *text, const struct sample *sample, bool keeps_lines,
		    struct buffer *out)
{
	size_t start = out->size;

	trace_text_add_raw(text, sample, out);
	const struct trace_printing *printing = &text->events.items[sample->event];

	if (printing->needs_no_escapes || out->size == start)
		return;
	struct bytes raw = bytes_of(out->data + start, out->size - start);

	if (LIKELY(!printing->library) || !keeps_lines ||
	    !may_have_lines(printing->tracepoint, sample_bytes(sample, PART_PAYLOAD)) ||
	    could_forge_line(raw)) {
		text_escape_from(out, start);
		return;
	}
	AUTO_FREE char *copy = bytes_dup(raw);

	out->size = start;
	text_add_lines(out, bytes_of(copy, raw.size));
}
