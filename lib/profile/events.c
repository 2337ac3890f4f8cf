#include "profile/events.h"

#include "event/call.h"

void event_table_init(struct event_table *table, const struct catalog *catalog,
		      struct weight_choice weight, bool joins_wall_time)
{
	*table = (struct event_table){ .catalog = catalog,
				       .weight = weight,
				       .joins_wall_time = joins_wall_time };
	for (uint32_t id = 1; id < catalog_event_end(catalog); id++)
		event_table_take(table, id);
}

void event_table_release(struct event_table *table)
{
	strings_release(&table->names);
	vec_release(&table->events);
	vec_release(&table->sources);
}

/*
 * Events of one host that have the same name are told apart as "name#2" and so on. Those of calls
 * differ only in their arguments, and are not.
 */
static char *distinct_name(const struct catalog *catalog, uint32_t id)
{
	const struct event *event = catalog_event(catalog, id);
	unsigned namesakes = 0;

	for (uint32_t other = 1; other < id && !event_has_durations(event); other++)
		namesakes += catalog_event(catalog, other)->host == event->host &&
			     !strcmp(catalog_event(catalog, other)->name, event->name);
	return namesakes || !*event->name ? xasprintf("%s#%u", event->name, namesakes + 1)
					  : xstrdup(event->name);
}

/* The event that a baseline's is to be compared with, as cpu-clock:u is with cpu-clock, or 0. */
static uint32_t find_counterpart(const struct event_table *table, const struct event *event)
{
	if (event->attr.type != PERF_TYPE_HARDWARE && event->attr.type != PERF_TYPE_SOFTWARE)
		return 0;
	for (uint32_t id = 1; id <= event_table_count(table); id++)
		if (table->events.items[id].attr_type == event->attr.type &&
		    table->events.items[id].attr_config == event->attr.config)
			return id;
	return 0;
}

/* Only a host's first clock is a part of the wall time, which a second would count again. */
static bool is_wall_time(const struct event_table *table, uint32_t id)
{
	const struct event *event = catalog_event(table->catalog, id);

	if (!table->is_wall_clock || !event_is_clock(event))
		return table->is_wall_clock && event_thread_state(event) != THREAD_RUNNING;
	for (uint32_t other = 1; other < id; other++)
		if (catalog_event(table->catalog, other)->host == event->host &&
		    event_is_clock(catalog_event(table->catalog, other)))
			return false;
	return true;
}

static uint32_t add_event(struct event_table *table, uint32_t catalog_id)
{
	const struct event *event = catalog_event(table->catalog, catalog_id);
	const struct weight_choice *weight = &table->weight;
	/* Counts of samples and of waits have no sum that means anything. */
	bool is_joined = table->joins_wall_time && weight->kind != WEIGHT_COUNT &&
			 is_wall_time(table, catalog_id);
	AUTO_FREE char *name =
		is_joined ? xstrdup(WALL_TIME_NAME) : distinct_name(table->catalog, catalog_id);
	uint32_t id = strings_find(&table->names, bytes_of_string(name));

	if (!id && table->is_in_baseline)
		id = find_counterpart(table, event);
	if (id)
		return id;
	bool is_clock = event_is_clock(event);
	enum thread_state state = event_thread_state(event);
	bool has_durations =
		event_has_durations(event) && weight->kind != WEIGHT_COUNT && !weight->field;
	bool is_time = has_durations ||
		       ((is_clock || state != THREAD_RUNNING) && weight->kind != WEIGHT_COUNT);

	id = strings_add(&table->names, bytes_of_string(name));
	*vec_slot(&table->events, id) = (struct profile_event){
		.name = strings_get(&table->names, id),
		.unit = weight->kind == WEIGHT_COUNT ? "samples"
						     : weight->field ?: is_time ? "ns" : "events",
		.is_time = is_time,
		.is_cpu_time = (is_clock || event_is_cycles(event)) && !is_joined,
		.state = state,
		.has_durations = has_durations,
		.attr_type = event->attr.type,
		.attr_config = event->attr.config,
	};
	return id;
}

/* The tracepoint may be NULL. */
static bool copy_field(const struct tracepoint *tracepoint, const char *name, enum trace_kind kind,
		       struct trace_field *result)
{
	const struct trace_field *field = tracepoint ? tracepoint_field(tracepoint, name) : NULL;
	bool is_found = field && field->kind == kind;

	if (is_found)
		*result = *field;
	return is_found;
}

void event_table_learn(struct event_table *table, uint32_t id)
{
	const struct event *event = catalog_event(table->catalog, id);
	const struct weight_choice *weight = &table->weight;
	struct event_source *source = vec_slot(&table->sources, id);
	struct tracepoint *tracepoint = weight->field || event_has_syscalls(event)
						? catalog_parse_tracepoint(table->catalog, event)
						: NULL;

	*source = (struct event_source){ .is_known = true,
					 .is_wall_time = is_wall_time(table, id),
					 .state = event_thread_state(event) };
	source->has_syscalls = event_has_syscalls(event) &&
			       copy_field(tracepoint, "syscall", TRACE_STRING, &source->syscall) &&
			       copy_field(tracepoint, "errno", TRACE_STRING, &source->error);
	if (weight->field ? copy_field(tracepoint, weight->field, TRACE_NUMBER, &source->field)
			  : weight->kind != WEIGHT_DURATION || event_has_durations(event))
		source->event = add_event(table, id);
	tracepoint_destroy(tracepoint);
}

static bool has_samples(const struct event_table *table)
{
	vec_each(event, &table->events)
		if (event->sums[SUM_SAMPLES])
			return true;
	return false;
}

/* The clock is declared before the waits, so the events are learned again. */
static void begin_wall_clock(struct event_table *table)
{
	table->is_wall_clock = true;
	strings_release(&table->names);
	table->events.count = 0;
	for (uint32_t id = 1; id < table->sources.count; id++)
		if (table->sources.items[id].is_known)
			event_table_learn(table, id);
}

void event_table_take(struct event_table *table, uint32_t id)
{
	if (event_thread_state(catalog_event(table->catalog, id)) == THREAD_PREEMPTED &&
	    !table->is_in_baseline && !has_samples(table))
		begin_wall_clock(table);
	/* A dummy event only carries sideband records, and is listed only if it has samples. */
	if (!event_is_software(catalog_event(table->catalog, id), PERF_COUNT_SW_DUMMY))
		event_table_learn(table, id);
}

void event_table_start_baseline(struct event_table *table, const struct catalog *catalog)
{
	table->catalog = catalog;
	table->is_in_baseline = true;
	table->sources.count = 0;
}
