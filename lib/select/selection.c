#include "select/selection.h"

#include <fnmatch.h>

#include "base/cpu_list.h"
#include "base/symbol_name.h"
#include "base/text.h"
#include "event/expression.h"
#include "machine/id_table.h"

struct chosen_event {
	bool is_whole; /* picked without a filter */
	struct tracepoint *tracepoint;
	VEC(struct expression *) expressions;
};

struct selection {
	struct selection_options options; /* a shallow copy */
	const struct catalog *catalog;
	struct lookup *lookup;
	struct stage next;

	VEC(bool) has_matched;		 /* for each of the choices */
	VEC(struct chosen_event) events; /* by id */
	/* By id: 0, or 1 plus what selection_misses() found. */
	ID_TABLE(uint8_t) threads, locations;
};

struct error *selection_add_times(void *target, const char *value)
{
	struct selection_options *options = target;
	AUTO_FREE char *copy = xstrdup(value);

	if (strchr(value, '%'))
		return error_usage(
			"a stream's length is not known in advance, so percentages cannot work: give seconds");
	for (char *rest = copy, *stop; (stop = strtok_r(rest, " ", &rest));) {
		const char *start = strsep(&stop, ",");
		struct time_range range = { .last = UINT64_MAX };

		if ((*start && !text_parse_seconds(start, &range.first)) ||
		    (stop && *stop && !text_parse_seconds(stop, &range.last)) ||
		    range.last < range.first)
			return error_usage(
				"'%s' is not START,STOP in seconds, such as 12.5,13 or 12.5,",
				value);
		vec_push(&options->times, range);
	}
	return NULL;
}

struct error *selection_add_events(void *target, const char *value)
{
	vec_push(&((struct selection_options *)target)->choices,
		 (struct event_choice){ .globs = value });
	return NULL;
}

struct error *selection_add_filter(void *target, const char *value)
{
	struct selection_options *options = target;

	if (!options->choices.count)
		return error_usage("it goes after the -e that it is for");
	struct event_choice *choice = &vec_last(&options->choices);
	AUTO_FREE char *earlier = choice->filter;

	choice->filter = earlier ? xasprintf("(%s) && (%s)", earlier, value) : xstrdup(value);
	return NULL;
}

void selection_options_release(struct selection_options *options)
{
	string_vec_release(&options->comms);
	string_vec_release(&options->modules);
	string_vec_release(&options->symbols);
	vec_each(choice, &options->choices)
		free(choice->filter);
	vec_release(&options->pids);
	vec_release(&options->tids);
	vec_release(&options->cpus);
	vec_release(&options->times);
	vec_release(&options->choices);
}

bool selection_options_are_empty(const struct selection_options *options)
{
	return !(options->comms.count | options->modules.count | options->symbols.count |
		 options->pids.count | options->tids.count | options->cpus.count |
		 options->times.count | options->choices.count);
}

struct selection *selection_create(const struct selection_options *options,
				   const struct catalog *catalog, struct lookup *lookup,
				   struct stage next)
{
	struct selection *selection = xcalloc(1, sizeof(*selection));

	*selection = (struct selection){
		.options = *options, .catalog = catalog, .lookup = lookup, .next = next
	};
	while (selection->has_matched.count < options->choices.count)
		vec_push(&selection->has_matched, false);
	return selection;
}

static void forget_event(struct chosen_event *chosen)
{
	vec_each(expression, &chosen->expressions)
		expression_destroy(*expression);
	vec_release(&chosen->expressions);
	tracepoint_destroy(chosen->tracepoint);
	*chosen = (struct chosen_event){};
}

void selection_destroy(struct selection *selection)
{
	if (!selection)
		return;
	vec_each(chosen, &selection->events)
		forget_event(chosen);
	vec_release(&selection->events);
	vec_release(&selection->has_matched);
	id_table_release(&selection->threads);
	id_table_release(&selection->locations);
	free(selection);
}

/* "cycles" also picks "cycles:u" and "cycles/period=9/". */
static bool matches_name(const char *globs, const struct event *event)
{
	AUTO_FREE char *copy = xstrdup(globs);
	AUTO_FREE char *plain =
		tracepoint_full_name(event)
			?: bytes_dup(bytes_of(event->name, strcspn(event->name, ":/")));

	for (char *rest = copy, *glob; (glob = strtok_r(rest, ",", &rest));)
		if (!fnmatch(glob, event->name, 0) || !fnmatch(glob, plain, 0))
			return true;
	return !strcmp(globs, event->name);
}

static struct error *choose_event(struct selection *selection, const struct catalog *catalog,
				  uint32_t id)
{
	struct chosen_event *chosen = vec_slot(&selection->events, id);
	const struct event *event = catalog_event(catalog, id);

	forget_event(chosen);
	if (event_is_software(event, PERF_COUNT_SW_DUMMY))
		return NULL;
	vec_each(choice, &selection->options.choices) {
		if (!matches_name(choice->globs, event))
			continue;
		selection->has_matched.items[choice - selection->options.choices.items] = true;
		chosen->is_whole |= !choice->filter;
		if (!choice->filter)
			continue;
		chosen->tracepoint = chosen->tracepoint ?: catalog_parse_tracepoint(catalog, event);
		if (!chosen->tracepoint)
			return error_usage("--filter: %s is not a tracepoint with a format",
					   event->name);
		TRY(error_context(expression_create(choice->filter, chosen->tracepoint,
						    vec_add(&chosen->expressions)),
				  "--filter for %s", event->name));
	}
	if (selection->options.cpus.count && !event_samples(event, PERF_SAMPLE_CPU) &&
	    (!selection->options.choices.count || chosen->is_whole))
		return error_new(
			"-C: the samples of %s have no CPU number: record with --sample-cpu",
			event->name);
	return NULL;
}

void selection_report(const struct selection *selection, struct report *report)
{
	for (size_t i = 0; i < selection->has_matched.count; i++)
		if (!selection->has_matched.items[i])
			report_notice(report, "-e '%s' matched no event: see pfx-decode --evlist",
				      selection->options.choices.items[i].globs);
}

static bool has_text(const string_vec *list, const char *text)
{
	vec_each(word, list)
		if (!strcmp(*word, text))
			return true;
	return false;
}

static bool allows_id(const u32_vec *ids, int32_t id)
{
	vec_each(allowed, ids)
		if (*allowed == (uint32_t)id)
			return true;
	return !ids->count;
}

static bool allows_thread(const struct selection *selection, const struct catalog *catalog,
			  const struct thread *thread)
{
	return allows_id(&selection->options.pids, thread->pid) &&
	       allows_id(&selection->options.tids, thread->tid) &&
	       (!selection->options.comms.count ||
		has_text(&selection->options.comms, catalog_string(catalog, thread->name)));
}

static bool has_module(const struct selection *selection, const struct module *module)
{
	AUTO_FREE char *short_name = module ? module_short_name(module) : NULL;

	return module && (has_text(&selection->options.modules, module->name) ||
			  has_text(&selection->options.modules, short_name));
}

/* A symbol is picked by its name, by its address, or by that of the sample. */
static bool has_symbol(const struct selection *selection, const struct catalog *catalog,
		       const struct site *site, uint64_t address)
{
	const struct symbol *symbol = site_symbol(catalog, site);
	uint64_t number;

	vec_each(word, &selection->options.symbols) {
		if (starts_with(*word, "0x") && text_parse_u64(*word, &number) &&
		    (number == address ||
		     (symbol && number == address - (site->offset - symbol->start))))
			return true;
		if (symbol && symbol_name_matches(*word, site_name(catalog, site)))
			return true;
	}
	return false;
}

static unsigned place_misses(struct selection *selection, const struct sample *sample)
{
	const struct catalog *catalog = selection->catalog;
	const struct module *module =
		site_module(catalog, catalog_site_of(catalog, sample->location));
	unsigned misses = selection->options.modules.count && !has_module(selection, module)
				  ? MISSES_MODULE
				  : 0;

	if (selection->options.symbols.count &&
	    !has_symbol(selection, catalog,
			lookup_site(selection->lookup, sample, sample->location, SITE_NAMED),
			catalog_location(catalog, sample->location)->address))
		misses |= MISSES_SYMBOL;
	if (!module || module->kind != MODULE_JIT)
		*id_table_slot(&selection->locations, catalog, sample->location) = 1 + misses;
	return misses;
}

unsigned selection_misses(struct selection *selection, const struct sample *sample)
{
	const struct catalog *catalog = selection->catalog;
	uint8_t *thread = id_table_slot(&selection->threads, catalog, sample->thread);

	if (!*thread)
		*thread = allows_thread(selection, catalog, sample_thread(catalog, sample))
				  ? 1
				  : 1 + MISSES_THREAD;
	if (!selection->options.modules.count && !selection->options.symbols.count)
		return *thread - 1;
	uint8_t place = id_table_get(&selection->locations, catalog, sample->location);

	return (*thread - 1) | (place ? place - 1U : place_misses(selection, sample));
}

static bool allows_time(const struct selection *selection, uint64_t time)
{
	vec_each(range, &selection->options.times)
		if (time >= range->first && time <= range->last)
			return true;
	return !selection->options.times.count;
}

static bool allows_event(const struct selection *selection, const struct catalog *catalog,
			 const struct sample *sample)
{
	const struct chosen_event *chosen = &selection->events.items[sample->event];
	struct traced_event event = { .payload = sample_bytes(sample, PART_PAYLOAD),
				      .comm = catalog_string(catalog,
							     sample_thread(catalog, sample)->name),
				      .cpu = sample->cpu };

	vec_each(expression, &chosen->expressions)
		if (expression_matches(*expression, &event))
			return true;
	return chosen->is_whole;
}

static bool allows_cpu(const struct selection *selection, int32_t cpu)
{
	return !selection->options.cpus.count || cpu_list_has(&selection->options.cpus, cpu);
}

static bool allows_sample(struct selection *selection, const struct sample *sample)
{
	return allows_time(selection, sample->time) && allows_cpu(selection, sample->cpu) &&
	       (!selection->options.choices.count ||
		allows_event(selection, selection->catalog, sample)) &&
	       !selection_misses(selection, sample);
}

static NEVER_INLINE struct error *take_other(struct selection *selection, struct item *item)
{
	if (item->kind == ITEM_EVENT)
		TRY(choose_event(selection, selection->catalog, item->id));
	bool is_switch =
		item->kind == ITEM_SIDEBAND && (item->sideband->kind == SIDEBAND_SWITCH ||
						item->sideband->kind == SIDEBAND_SWITCH_CPU);

	return is_switch && !allows_cpu(selection, item->sideband->cpu)
		       ? NULL
		       : stage_pass(selection->next, item);
}

static struct error *take(void *state, struct item *item)
{
	struct selection *selection = state;

	if (UNLIKELY(item->kind != ITEM_SAMPLE))
		return take_other(selection, item);
	return allows_sample(selection, item->sample) ? stage_pass(selection->next, item) : NULL;
}

struct stage selection_stage(struct selection *selection)
{
	return (struct stage){ .take = take, .state = selection };
}
