/* --gen-script: a script with a handler for each event of the stream, to start from. */
#include <ctype.h>

#include "../common/format.h"

struct starter {
	struct printer *printer;
	bool is_perl;
};

static struct error *create(struct printer *printer, void **state)
{
	struct starter *starter = *state = xcalloc(1, sizeof(*starter));
	const char *language = printer->options->starter_language;

	starter->printer = printer;
	starter->is_perl = !strcasecmp(language, "perl") || !strcasecmp(language, "pl");
	if (!starter->is_perl && strcasecmp(language, "python") != 0 &&
	    strcasecmp(language, "py") != 0)
		return error_usage("--gen-script: '%s' is neither python nor perl", language);
	return NULL;
}

/* Every event has been described by the time of the first sample. */
static struct error *stop(void *state, const struct sample *sample)
{
	return error_done();
}

/*
 * Names come from the recording, and must not become code. The runners spell handlers this way too.
 */
static void add_identifier(struct buffer *out, struct bytes name)
{
	if (!name.size || isdigit(name.data[0]))
		buffer_add_char(out, '_');
	for (size_t i = 0; i < name.size; i++)
		buffer_add_char(out, isalnum(name.data[i]) ? (char)name.data[i] : '_');
}

static char *parameter_name(const char *field, struct strings *taken)
{
	static const char reserved[] =
		" False None True and as assert async await break class continue def del elif else except finally for"
		" from global if import in is lambda nonlocal not or pass raise return try while with yield print _"
		" __debug__ event_name context common_cpu common_secs common_nsecs common_pid common_comm common_callchain ";
	AUTO(buffer_release) struct buffer name = {};

	for (add_identifier(&name, bytes_of_string(field));; buffer_add_char(&name, '_')) {
		AUTO_FREE char *word = xasprintf(" %s ", buffer_string(&name));
		size_t before = taken->list.count;

		if (!strstr(reserved, word) && strings_add(taken, buffer_bytes(&name)) > before)
			return buffer_take_string(&name);
	}
}

static void add_handler(const struct starter *starter, const char *handler,
			const struct tracepoint *tracepoint, struct buffer *out)
{
	AUTO(buffer_release) struct buffer parameters = {};
	AUTO(buffer_release) struct buffer shown = {};
	AUTO(strings_release) struct strings taken = {};

	vec_each(field, &tracepoint->fields) {
		AUTO_FREE char *name =
			field->is_common ? NULL : parameter_name(field->name, &taken);

		if (name && starter->is_perl) {
			buffer_printf(&parameters, ", $%s", name);
			buffer_printf(&shown, " %s=$%s", name, name);
		} else if (name) {
			buffer_printf(&parameters, ", %s", name);
			buffer_printf(&shown, " %s={%s}", name, name);
		}
	}
	if (starter->is_perl)
		buffer_printf(
			out,
			"\nsub %s {\n"
			"    my ($event_name, $context, $common_cpu, $common_secs, $common_nsecs,\n"
			"        $common_pid, $common_comm, $common_callchain%s) = @_;\n"
			"    printf \"%%d.%%09d %%s\\n\", $common_secs, $common_nsecs,\n"
			"        \"$common_comm $common_pid $event_name%s\";\n}\n",
			handler, buffer_string(&parameters), buffer_string(&shown));
	else
		buffer_printf(
			out,
			"\n\ndef %s(\n"
			"    event_name, context, common_cpu, common_secs, common_nsecs,\n"
			"    common_pid, common_comm, common_callchain%s\n):\n"
			"    print(f\"{common_secs}.{common_nsecs:09} {common_comm} {common_pid} {event_name}\"\n"
			"          f\"%s\")\n",
			handler, buffer_string(&parameters), buffer_string(&shown));
}

/* Returns whether the event is a tracepoint. */
static bool add_event(const struct starter *starter, uint32_t id, struct strings *handlers,
		      struct buffer *out)
{
	const struct tracepoint *tracepoint = printer_tracepoint(starter->printer, id);
	AUTO_FREE char *full_name =
		tracepoint_full_name(catalog_event(starter->printer->catalog, id));
	AUTO(buffer_release) struct buffer handler = {};
	size_t before = handlers->list.count;

	if (!tracepoint || !full_name)
		return false;
	size_t length = strcspn(full_name, ":");

	add_identifier(&handler, bytes_of(full_name, length));
	buffer_add_string(&handler, starter->is_perl ? "::" : "__");
	add_identifier(&handler, bytes_of_string(full_name + length + 1));
	if (strings_add(handlers, buffer_bytes(&handler)) > before)
		add_handler(starter, buffer_string(&handler), tracepoint, out);
	return true;
}

static struct error *finish(void *state, const char *failure)
{
	static const char *const openings[] = {
		"# Handlers for pfx-fmt -s, or for perf script -s.\n\n\n"
		"def trace_begin():\n    pass\n\n\ndef trace_end():\n    pass\n",
		"# Handlers for pfx-fmt -s, or for perf script -s.\nuse strict;\nuse warnings;\n\n"
		"sub trace_begin {\n}\n\nsub trace_end {\n}\n",
	};
	static const char *const for_samples[] = {
		"\n\ndef process_event(event):\n"
		"    sample = event[\"sample\"]\n"
		"    print(sample[\"time\"], event[\"comm\"], sample[\"tid\"], event[\"ev_name\"],\n"
		"          event.get(\"symbol\", \"[unknown]\"))\n",
		"\nsub process_event {\n"
		"    my ($record, $attr, $sample, $raw_data) = @_;\n"
		"    my ($ip, $pid, $tid, $time) = unpack \"Q l l Q\", $sample;\n"
		"    printf \"%d %d %x\\n\", $time, $tid, $ip;\n}\n",
	};
	const struct starter *starter = state;
	const struct catalog *catalog = starter->printer->catalog;
	struct buffer *out = &starter->printer->output.buffer;
	AUTO(strings_release) struct strings handlers = {};
	bool has_others = false;

	buffer_add_string(out, openings[starter->is_perl]);
	for (size_t id = 1; id < catalog_event_end(catalog); id++)
		has_others |= !add_event(starter, id, &handlers, out) &&
			      !event_is_software(catalog_event(catalog, id), PERF_COUNT_SW_DUMMY);
	if (has_others)
		buffer_add_string(out, for_samples[starter->is_perl]);
	return NULL;
}

const struct format starter_format = {
	.create = create,
	.destroy = free,
	.sample = stop,
	.finish = finish,
};
