/*
 * trace_steps FILE: pfx-fmt's steps and libtraceevent print each tracepoint of a recording alike.
 */
#include "../../cmd/pfx-fmt/trace/trace_library.h"
#include "check.h"
#include "tool/source.h"

struct both {
	struct tracepoint *tracepoint;
	struct trace_steps *steps;
	struct trace_library *library;
};

static const char *find_function(void *context, uint64_t address, uint64_t *start)
{
	*start = address & ~0xffULL;
	return address & 0x100 ? "function" : NULL;
}

static void compare(const struct both *both, const char *event, struct bytes payload)
{
	AUTO(buffer_release) struct buffer ours = {};
	AUTO(buffer_release) struct buffer theirs = {};

	trace_steps_run(both->steps, payload, find_function, NULL, &ours);
	buffer_add_bytes(&theirs, trace_library_run(both->library, payload, find_function, NULL));
	if (strcmp(buffer_string(&ours), buffer_string(&theirs)) != 0)
		fprintf(stderr, "%s\n  steps:   %s\n  library: %s\n", event, ours.data,
			theirs.data);
	CHECK(!strcmp(ours.data, theirs.data));
}

int main(int argc, char **argv)
{
	struct report report = { "trace_steps", .quiet = true };
	AUTO(source_close_at) struct source *source = NULL;
	AUTO_VEC VEC(struct both) events = {};
	size_t compared = 0;
	struct item item;

	must(source_open(argv[1], &report, &source));
	const struct catalog *catalog = &source_machine(source)->catalog;

	while (must(source_next(source, &item)), item.kind != ITEM_END) {
		if (item.kind != ITEM_SAMPLE)
			continue;
		const struct event *event = sample_event(catalog, item.sample);
		struct both *both = vec_slot(&events, item.sample->event);

		if (!both->tracepoint &&
		    (both->tracepoint = catalog_parse_tracepoint(catalog, event))) {
			both->steps = trace_steps_create(both->tracepoint);
			both->library = trace_library_create(both->tracepoint,
							     sample_host(catalog, item.sample));
		}
		if (both->steps && ++compared)
			compare(both, event->name, sample_bytes(item.sample, PART_PAYLOAD));
	}
	vec_each(both, &events) {
		trace_steps_destroy(both->steps);
		trace_library_destroy(both->library);
		tracepoint_destroy(both->tracepoint);
	}
	CHECK(compared > 1000);
	return 0;
}
