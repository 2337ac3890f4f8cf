#include "symbolizer.h"

/* What visit() has made of a location. */
enum {
	STATE_NEW,
	STATE_DONE,
	STATE_GENERATED, /* its name depends on the time */
	STATE_UNNAMED,	 /* and all above it: this plus the unnamed_stats_counter() of its module */
};

enum { HELD_MAX = 32 * MIB };

void symbolizer_init(struct symbolizer *symbolizer, struct machine *machine,
		     struct stream_writer *writer, const struct symbolizer_options *options,
		     const struct search_options *search, struct report *report)
{
	*symbolizer = (struct symbolizer){ *options, machine, writer,
					   .unwinder.resolver = &symbolizer->resolver };
	resolver_init(&symbolizer->resolver, machine, search, report);
}

void symbolizer_release(struct symbolizer *symbolizer)
{
	unwinder_release(&symbolizer->unwinder);
	resolver_release(&symbolizer->resolver);
	unnamed_stats_release(&symbolizer->stats);
	vec_release(&symbolizer->states);
	vec_release(&symbolizer->postponed);
	vec_release(&symbolizer->is_described);
	for (int part = 0; part < LOCATION_PARTS; part++)
		vec_release(&symbolizer->replaced[part]);
}

static unsigned wanted_for(const struct symbolizer_options *options, const struct site *site)
{
	bool inlines = options->inlines == INLINE_ALWAYS ||
		       (options->inlines == INLINE_IF_UNWOUND && (site->flags & SITE_UNWOUND));

	return SITE_NAMED | (options->lines ? SITE_LINED : 0) | (inlines ? SITE_INLINED : 0);
}

static uint32_t counter_for(struct symbolizer *symbolizer, const struct module *module)
{
	return unnamed_stats_counter(&symbolizer->stats, module,
				     resolver_unnamed_reason(&symbolizer->resolver, module->id));
}

static void describe_site(struct symbolizer *symbolizer, uint32_t id, const struct process *process)
{
	struct site *site = catalog_site(&symbolizer->machine->catalog, id);

	if (!*vec_slot(&symbolizer->is_described, id))
		resolver_describe(&symbolizer->resolver, site,
				  wanted_for(&symbolizer->options, site), process);
	symbolizer->is_described.items[id] = true;
}

/*
 * The kernel takes longer to list its symbols than this takes for a million samples, and the first
 * sample is usually in the kernel. So the work goes on, and the output is held, until they are in.
 */
static bool postpone(struct symbolizer *symbolizer, uint32_t location, const struct module *module)
{
	if (module->kind != MODULE_KERNEL ||
	    !kernel_symbols_are_loading(&symbolizer->resolver.kernels))
		return false;
	if (!symbolizer->writer->is_holding)
		buffer_reserve_large(&symbolizer->writer->queue, HELD_MAX + MIB);
	symbolizer->writer->is_holding = true;
	vec_push(&symbolizer->postponed, location);
	return true;
}

static uint32_t describe(struct symbolizer *symbolizer, const struct sample *sample,
			 uint32_t location)
{
	const struct catalog *catalog = &symbolizer->machine->catalog;
	const struct site *site = catalog_site_of(catalog, location);
	const struct module *module = site_module(catalog, site);

	if (module && !site->symbol && postpone(symbolizer, location, module))
		return STATE_DONE;
	describe_site(symbolizer, catalog_location(catalog, location)->site,
		      machine_process_of(symbolizer->machine, sample->thread));
	if (site->symbol || !module || module->kind == MODULE_DATA)
		return STATE_DONE;
	return module->kind == MODULE_JIT ? STATE_GENERATED
					  : STATE_UNNAMED + counter_for(symbolizer, module);
}

void symbolizer_catch_up(struct symbolizer *symbolizer)
{
	const struct catalog *catalog = &symbolizer->machine->catalog;

	vec_each(location, &symbolizer->postponed) {
		const struct site *site = catalog_site_of(catalog, *location);
		const struct module *module = site_module(catalog, site);

		describe_site(symbolizer, catalog_location(catalog, *location)->site,
			      machine_kernel(symbolizer->machine, module->host));
		symbolizer->states.items[*location] = STATE_NEW;
		if (!site->symbol) /* how many samples had it is not known, but there was one */
			unnamed_stats_count_earlier(&symbolizer->stats,
						    counter_for(symbolizer, module));
	}
	symbolizer->postponed.count = 0;
	symbolizer->writer->is_holding = false;
}

static uint32_t name_generated(struct symbolizer *symbolizer, const struct sample *sample,
			       uint32_t id)
{
	struct catalog *catalog = &symbolizer->machine->catalog;
	struct location location = *catalog_location(catalog, id);
	struct site site = *catalog_site(catalog, location.site);

	resolver_name_generated(&symbolizer->resolver, &site, sample->time);
	if (!site.symbol) {
		unnamed_stats_count_unnamed(&symbolizer->stats,
					    counter_for(symbolizer, site_module(catalog, &site)));
		return id;
	}
	location.site = catalog_add_site(catalog, &site);
	return catalog_add_location(catalog, &location);
}

static inline bool is_done(const struct symbolizer *symbolizer, uint32_t location)
{
	return location < symbolizer->states.count &&
	       symbolizer->states.items[location] == STATE_DONE;
}

/* Returns the location to use in place of this one. */
static uint32_t visit(struct symbolizer *symbolizer, const struct sample *sample, uint32_t location,
		      bool is_code)
{
	uint32_t state =
		*vec_slot(&symbolizer->states, location) ?: describe(symbolizer, sample, location);

	symbolizer->states.items[location] = state;
	if (state > STATE_UNNAMED && is_code)
		unnamed_stats_count_unnamed(&symbolizer->stats, state - STATE_UNNAMED);
	return state == STATE_GENERATED && is_code ? name_generated(symbolizer, sample, location)
						   : location;
}

static void visit_part(struct symbolizer *symbolizer, struct sample *sample, enum sample_part part)
{
	struct ids ids = sample_ids(sample, part);
	u32_vec *copy = &symbolizer->replaced[part];

	for (size_t i = 0; i < ids.count; i++) {
		if (LIKELY(is_done(symbolizer, ids.items[i])))
			continue;
		uint32_t id =
			visit(symbolizer, sample, ids.items[i], part != PART_ADDRESS_LOCATION);

		if (id == ids.items[i])
			continue;
		if (ids.items != copy->items) {
			vec_reserve(copy, ids.count);
			ids.items = memcpy(copy->items, ids.items, ids.count * sizeof(id));
			sample_set_ids(sample, part, ids.items, ids.count);
		}
		copy->items[i] = id;
	}
}

static void complete_chain(struct symbolizer *symbolizer, const struct event *event,
			   struct sample *sample)
{
	const struct catalog *catalog = &symbolizer->machine->catalog;

	if (event_samples(event, PERF_SAMPLE_STACK_USER) &&
	    (sample_has(sample, PART_STACK) || !sample_ids(sample, PART_FRAMES).count))
		unwind_sample(&symbolizer->unwinder, sample);
	struct ids frames = sample_ids(sample, PART_FRAMES);

	if (UNLIKELY(frames.count > symbolizer->options.max_stack)) {
		sample_set_ids(sample, PART_FRAMES, frames.items, symbolizer->options.max_stack);
		sample_set_truncation(sample, TRUNCATED_DEPTH);
		sample_drop(sample, PART_UNWIND_STATE);
	}
	unnamed_stats_count_chain(&symbolizer->stats, catalog, sample);
}

static void symbolize(struct symbolizer *symbolizer, struct sample *sample)
{
	symbolizer->stats.samples++;
	if (UNLIKELY(!is_done(symbolizer, sample->location)))
		sample->location = visit(symbolizer, sample, sample->location, true);
	if (!sample->present)
		return;
	if (sample_has(sample, PART_FRAMES))
		complete_chain(symbolizer, sample_event(&symbolizer->machine->catalog, sample),
			       sample);
	if (!symbolizer->options.keeps_stacks) {
		sample_drop(sample, PART_STACK);
		sample_drop(sample, PART_UNWIND_STATE);
	}
	for (int part = 0; part < LOCATION_PARTS; part++)
		if (sample_has(sample, part))
			visit_part(symbolizer, sample, part);
}

static void take_other(struct symbolizer *symbolizer, const struct item *item)
{
	if (item->kind == ITEM_SIDEBAND)
		resolver_prefetch(&symbolizer->resolver, item->sideband);
	else if (item->kind != ITEM_WATERMARK)
		symbolizer_catch_up(symbolizer);
	if (item->kind == ITEM_RESET) {
		resolver_reset(&symbolizer->resolver);
		symbolizer->states.count = symbolizer->is_described.count =
			symbolizer->unwinder.rules.count = 0;
	}
}

struct error *symbolizer_take(void *stage, struct item *item)
{
	struct symbolizer *symbolizer = stage;
	struct stream_writer *writer = symbolizer->writer;

	if (LIKELY(item->kind == ITEM_SAMPLE))
		symbolize(symbolizer, item->sample);
	else
		take_other(symbolizer, item);
	if (UNLIKELY(writer->is_holding) &&
	    (writer->queue.size > HELD_MAX ||
	     !kernel_symbols_are_loading(&symbolizer->resolver.kernels)))
		symbolizer_catch_up(symbolizer);
	return stream_writer_put(writer, &symbolizer->machine->catalog, item);
}
