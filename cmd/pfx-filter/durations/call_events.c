#include "call_events.h"

#include <traceevent/event-parse.h>

#include "event/registers.h"

/* How perf probe tells a return probe from the entry of the same function. */
#define PERF_RETURN_SUFFIX "__return"

struct known_event {
	struct call_event call;
	enum call_role side;	       /* the role that it has once it is paired */
	struct tracepoint *tracepoint; /* as it was recorded; NULL unless it has a side */
	bool is_due;		       /* to be passed on */
};

struct call_events {
	struct catalog *catalog;
	struct report *report;
	VEC(struct known_event) known; /* by id */
	struct strings names;	       /* of functions and places */
	bool has_calls, has_noticed_sampling;
};

struct call_events *call_events_create(struct catalog *catalog, struct report *report)
{
	struct call_events *events = xcalloc(1, sizeof(*events));

	*events = (struct call_events){ .catalog = catalog, .report = report };
	return events;
}

static void forget(struct known_event *known)
{
	call_format_destroy(known->call.format);
	vec_release(&known->call.results);
	tracepoint_destroy(known->tracepoint);
	*known = (struct known_event){};
}

void call_events_destroy(struct call_events *events)
{
	if (!events)
		return;
	vec_each(known, &events->known)
		forget(known);
	vec_release(&events->known);
	strings_release(&events->names);
	free(events);
}

static const struct trace_field *number_field(const struct known_event *known, const char *name)
{
	const struct trace_field *field = tracepoint_field(known->tracepoint, name);

	return field && field->kind == TRACE_NUMBER ? field : NULL;
}

/* The events are raw_syscalls:sys_enter and syscalls:sys_enter_NAME, and the same with "exit". */
static enum call_role learn_syscall(struct known_event *known, const char *name)
{
	bool is_entry = starts_with(name, "sys_enter");
	const struct trace_field *result = number_field(known, "ret");

	if (!is_entry && !(starts_with(name, "sys_exit") && result))
		return ROLE_NONE;
	const char *underscore = strchr(name + strlen("sys_"), '_');

	known->call.syscall = underscore ? underscore + 1 : NULL;
	known->call.number = !underscore ? number_field(known, "id")
					 : number_field(known, "__syscall_nr")
						   ?: number_field(known, "nr"); /* until Linux 4.6 */
	if (!is_entry)
		vec_push(&known->call.results, result);
	return !known->call.number ? ROLE_NONE : is_entry ? ROLE_ENTRY : ROLE_EXIT;
}

/*
 * pfx-record's probes are named like "uretprobe:./app:f", unless a term has renamed them. Those of
 * perf probe are like "probe_app:f__return", and "probe:f" in the kernel. The formats of both have
 * the last part as their name.
 */
static enum call_role learn_probe(struct call_events *events, struct known_event *known,
				  const struct event *event, const char *name)
{
	const char *system = event->trace_system;
	const struct host *host = catalog_host(events->catalog, event->host);
	bool is_own = (*system == 'u' || *system == 'k') &&
		      (!strcmp(system + 1, "probe") || !strcmp(system + 1, "retprobe"));
	bool has_returned = number_field(known, "__probe_ret_ip");
	bool is_exit = has_returned || (is_own && system[1] == 'r');
	struct call_event *call = &known->call;
	struct bytes function = bytes_of_string(name);

	if (!has_returned && !number_field(known, "__probe_ip"))
		return ROLE_NONE;
	if (!is_own && is_exit && ends_with(name, PERF_RETURN_SUFFIX))
		function.size -= strlen(PERF_RETURN_SUFFIX);
	const char *place = !is_own			       ? system
			    : starts_with(event->name, system) ? event->name + strlen(system)
							       : "";

	call->kind = !strcmp(system, "probe") || *system == 'k' ? CALL_KERNEL_FUNCTION
								: CALL_USER_FUNCTION;
	call->function = strings_add(&events->names, function);
	call->place = strings_add(&events->names, bytes_of_string(place));
	call->stack_pointer = number_field(known, "__call_sp");
	call->goroutine = number_field(known, "__call_g");
	call->stack_top = number_field(known, "__call_top");
	if (has_returned && call->stack_pointer && architecture_of(host->architecture) == ARCH_X86)
		call->popped = call->stack_pointer->size;
	vec_each(field, &known->tracepoint->fields)
		if (is_exit && !field->is_common && field->kind != TRACE_ARRAY &&
		    (field->kind == TRACE_NUMBER || field->is_dynamic) &&
		    !starts_with(field->name, "__"))
			vec_push(&call->results, field);
	return is_exit ? ROLE_EXIT : ROLE_ENTRY;
}

/* The kernel ignores a fixed period if samples carry their own. */
static bool records_every_hit(const struct event *event)
{
	const uint64_t needed = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_RAW;

	return (event->attr.sample_type & needed) == needed && !event->attr.freq &&
	       (event->attr.sample_period == 1 || event_samples(event, PERF_SAMPLE_PERIOD));
}

static enum call_role learn(struct call_events *events, struct known_event *known,
			    const struct event *event)
{
	if (!event->trace_system || !event->trace_format || !event->name)
		return ROLE_NONE;
	bool is_syscall = event_traces_syscalls(event);

	if (is_syscall || strstr(event->trace_format, " __probe_"))
		known->tracepoint = catalog_parse_tracepoint(events->catalog, event);
	if (!known->tracepoint)
		return ROLE_NONE;
	const char *name = known->tracepoint->parsed->name;
	enum call_role side =
		is_syscall ? learn_syscall(known, name) : learn_probe(events, known, event, name);

	if (!side || records_every_hit(event))
		return side;
	if (!events->has_noticed_sampling)
		report_notice(events->report,
			      "cannot pair %s, as not every hit has a sample with its time and "
			      "fields: record without -c, -F and time=0",
			      event->name);
	events->has_noticed_sampling = true;
	return ROLE_NONE;
}

void call_events_take(struct call_events *events, uint32_t id)
{
	const struct event *event = catalog_event(events->catalog, id);
	struct known_event *known = vec_slot(&events->known, id);

	forget(known);
	known->is_due = true;
	known->call.host = event->host;
	if (event_has_durations(event))
		known->call.role = ROLE_CALL;
	else
		known->side = learn(events, known, event);
}

static bool are_partners(const struct known_event *entry, const struct known_event *exit)
{
	return exit->side == ROLE_EXIT && call_events_match(&entry->call, &exit->call) &&
	       (!entry->call.syscall || !exit->call.syscall ||
		!strcmp(entry->call.syscall, exit->call.syscall));
}

static void become_call(struct known_event *entry, const struct known_event *exit,
			struct event *event)
{
	bool is_syscall = entry->call.kind == CALL_SYSCALL;
	AUTO_FREE char *recorded = event->trace_format;

	entry->call.role = ROLE_ENTRY;
	entry->call.format = call_format_create(entry->tracepoint, exit->tracepoint,
						&exit->call.results, is_syscall);
	entry->is_due = true;
	event->trace_format = call_format_text(entry->call.format, recorded);
	string_replace(&event->pmu, CALL_PMU);
	if (is_syscall)
		string_replace(&event->name, SYSCALL_EVENT);
}

static void find_exits(struct call_events *events, uint32_t id)
{
	struct known_event *entry = &events->known.items[id];

	vec_each(exit, &events->known) {
		if (!are_partners(entry, exit))
			continue;
		if (!entry->call.role)
			become_call(entry, exit, catalog_event(events->catalog, id));
		exit->call.role = ROLE_EXIT;
		exit->call.entry = id;
	}
}

struct error *call_events_settle(struct call_events *events, struct stage next)
{
	for (uint32_t id = 1; id < events->known.count; id++)
		if (events->known.items[id].side == ROLE_ENTRY)
			find_exits(events, id);
	for (uint32_t id = 1; id < events->known.count; id++) {
		struct known_event *known = &events->known.items[id];
		bool is_passed = known->is_due && known->call.role != ROLE_EXIT;

		known->is_due = false;
		events->has_calls |= known->call.role != ROLE_NONE;
		if (is_passed)
			TRY(stage_pass(next, &(struct item){ .kind = ITEM_EVENT, .id = id }));
	}
	return NULL;
}

bool call_events_have_calls(const struct call_events *events)
{
	return events->has_calls;
}

const struct call_event *call_events_get(const struct call_events *events, uint32_t id)
{
	static const struct call_event none;

	return LIKELY(id < events->known.count) ? &events->known.items[id].call : &none;
}
