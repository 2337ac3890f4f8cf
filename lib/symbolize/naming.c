#include "symbolize/naming.h"

#include "machine/id_table.h"
#include "machine/locate.h"
#include "stage/item_queue.h"
#include "symbolize/unnamed_stats.h"

/* What visit() has made of a location. */
enum {
	STATE_NEW,
	STATE_DONE,
	STATE_INTERRUPT, /* the kernel's entry for one, so the next frame is not a caller */
	STATE_GENERATED, /* its name depends on the time */
	STATE_UNNAMED,	 /* and all above it: this plus the unnamed_stats_counter() of its module */
};

/* How many bytes of items may wait for symbols or DWARF. */
enum { WAITING_MAX = 48 * MIB };

/* What a location in generated code was last replaced by. */
struct named_location {
	uint64_t revision; /* from resolver_generated_revision() */
	uint32_t id;
};

/* A location that waits for a job of the resolver. */
struct postponed_location {
	uint64_t sample; /* the number of the first that has it */
	uint32_t id;
};

struct naming {
	struct machine *machine;
	struct resolver *resolver;
	struct naming_options options;
	struct stage next;
	struct unnamed_stats stats;

	u32_table states;	     /* by location: what visit() has made of it */
	ID_TABLE(bool) is_described; /* by site, which many locations may share */
	ID_TABLE(bool) came_unnamed; /* by site */
	ID_TABLE(bool) has_names;    /* by module of generated code: a file has named some */
	ID_TABLE(struct named_location) generated; /* by location */
	u32_vec replaced[PART_COUNT]; /* the current sample's parts, where their ids have changed */

	VEC(struct postponed_location) postponed;
	size_t caught_up;	   /* how many of those have been described since */
	struct item_queue waiting; /* the items since the first was postponed */
	uint64_t samples_passed;   /* before those items */
};

struct naming *naming_create(struct machine *machine, struct resolver *resolver,
			     struct naming_options options, struct stage next)
{
	struct naming *naming = xcalloc(1, sizeof(*naming));

	*naming = (struct naming){
		.machine = machine, .resolver = resolver, .options = options, .next = next
	};
	return naming;
}

void naming_destroy(struct naming *naming)
{
	if (!naming)
		return;
	unnamed_stats_release(&naming->stats);
	id_table_release(&naming->states);
	id_table_release(&naming->is_described);
	id_table_release(&naming->came_unnamed);
	id_table_release(&naming->has_names);
	id_table_release(&naming->generated);
	for (int part = 0; part < PART_COUNT; part++)
		vec_release(&naming->replaced[part]);
	vec_release(&naming->postponed);
	item_queue_release(&naming->waiting);
	free(naming);
}

static unsigned wanted_for(const struct naming_options *options, const struct site *site)
{
	bool inlines = options->inlines == INLINE_ALWAYS ||
		       (options->inlines == INLINE_IF_UNWOUND && (site->flags & SITE_UNWOUND));

	return SITE_NAMED | (options->lines ? SITE_LINED : 0) | (inlines ? SITE_INLINED : 0);
}

static uint32_t counter_for(struct naming *naming, const struct module *module)
{
	return unnamed_stats_counter(&naming->stats, module,
				     resolver_unnamed_reason(naming->resolver, module->id),
				     RUNTIME_NONE);
}

/*
 * The kernel takes longer to list its symbols than pfx takes for a million samples, and inflating
 * libc's DWARF is not much quicker. So the other work goes on, and the items wait.
 */
static void postpone(struct naming *naming, uint32_t location)
{
	if (!naming->postponed.count) {
		buffer_reserve_large(&naming->waiting.packed, WAITING_MAX + MIB);
		naming->samples_passed = naming->stats.samples - 1;
	}
	vec_push(&naming->postponed,
		 (struct postponed_location){ .sample = naming->stats.samples, .id = location });
}

static uint32_t state_of_described(struct naming *naming, const struct site *site)
{
	const struct catalog *catalog = &naming->machine->catalog;
	const struct module *module = site_module(catalog, site);

	if (site_is_interrupt_entry(catalog, site))
		return STATE_INTERRUPT;
	if (site->symbol || !module || module->kind == MODULE_DATA)
		return STATE_DONE;
	return module->kind == MODULE_JIT ? STATE_GENERATED
					  : STATE_UNNAMED + counter_for(naming, module);
}

static uint32_t describe(struct naming *naming, const struct sample *sample, uint32_t location)
{
	const struct catalog *catalog = &naming->machine->catalog;
	uint32_t id = catalog_location(catalog, location)->site;
	struct site *site = catalog_site(catalog, id);
	bool *is_described = id_table_slot(&naming->is_described, catalog, id);

	*id_table_slot(&naming->came_unnamed, catalog, id) |= !site->symbol;
	*is_described =
		*is_described ||
		resolver_try_describe(naming->resolver, site, wanted_for(&naming->options, site),
				      machine_process_of(naming->machine, sample->thread));
	if (*is_described)
		return state_of_described(naming, site);
	postpone(naming, location);
	return STATE_DONE;
}

/* Like describe(), but it waits for whatever is still loading. */
static void describe_now(struct naming *naming, uint32_t location)
{
	const struct catalog *catalog = &naming->machine->catalog;
	uint32_t id = catalog_location(catalog, location)->site;
	struct site *site = catalog_site(catalog, id);
	bool *is_described = id_table_slot(&naming->is_described, catalog, id);

	/* The process may be gone, but any binary that it had is open by now. */
	if (!*is_described)
		resolver_describe(
			naming->resolver, site, wanted_for(&naming->options, site),
			machine_kernel(naming->machine, site_module(catalog, site)->host));
	*is_described = true;
	*id_table_slot(&naming->states, catalog, location) = state_of_described(naming, site);
}

static void replace_id(struct naming *naming, struct sample *sample, enum sample_part part,
		       size_t index, uint32_t id)
{
	struct ids ids = sample_ids(sample, part);
	u32_vec *copy = &naming->replaced[part];

	if (ids.items != copy->items) {
		vec_reserve(copy, ids.count);
		memcpy(copy->items, ids.items, ids.count * sizeof(id));
		sample_set_ids(sample, part, copy->items, ids.count);
	}
	copy->items[index] = id;
}

/* Only its name reveals an interrupt's entry, so the decoder took the next frame for a caller. */
static void correct_interrupted(struct naming *naming, struct sample *sample, size_t entry)
{
	struct catalog *catalog = &naming->machine->catalog;
	struct ids frames = sample_ids(sample, PART_FRAMES);

	if (entry + 1 == frames.count ||
	    id_table_get(&naming->states, catalog, frames.items[entry]) != STATE_INTERRUPT)
		return;
	struct location location = *catalog_location(catalog, frames.items[entry + 1]);
	const struct site *site = catalog_site(catalog, location.site);

	if (!site->module || !(site->flags & SITE_RETURN))
		return;
	/* A name from the recording or from another host might not be found again. */
	if (site->symbol && !id_table_get(&naming->came_unnamed, catalog, location.site))
		return;
	location.site = catalog_add_site(catalog, &(struct site){ .module = site->module,
								  .offset = site->offset,
								  .linked_address = site->offset });
	uint32_t exact = catalog_add_location(catalog, &location);

	describe_now(naming, exact);
	replace_id(naming, sample, PART_FRAMES, entry + 1, exact);
}

static inline void count_if_unnamed(struct naming *naming, uint32_t state)
{
	if (state > STATE_UNNAMED)
		unnamed_stats_count_unnamed(&naming->stats, state - STATE_UNNAMED);
}

/* A sample that has waited is counted only now that all its names are known. */
static void count_waiting(struct naming *naming, const struct sample *sample)
{
	const struct catalog *catalog = &naming->machine->catalog;

	naming->stats.samples = ++naming->samples_passed;
	count_if_unnamed(naming, id_table_get(&naming->states, catalog, sample->location));
	sample_each_part(part, sample, PARTS_OF_LOCATIONS) {
		struct ids ids = sample_ids(sample, part);

		for (size_t i = 0; part != PART_ADDRESS_LOCATION && i < ids.count; i++)
			count_if_unnamed(naming,
					 id_table_get(&naming->states, catalog, ids.items[i]));
	}
}

static void describe_up_to(struct naming *naming, uint64_t sample)
{
	while (naming->caught_up < naming->postponed.count &&
	       naming->postponed.items[naming->caught_up].sample <= sample)
		describe_now(naming, naming->postponed.items[naming->caught_up++].id);
}

/*
 * Names the postponed locations, which may block, and passes on the items that waited for them.
 * Each goes as soon as it has its names, so that the next tool works meanwhile.
 */
static struct error *catch_up(struct naming *naming)
{
	for (struct queued_item queued; item_queue_pop(&naming->waiting, &queued);) {
		if (queued.item.kind == ITEM_SAMPLE) {
			describe_up_to(naming, naming->samples_passed + 1);
			for (size_t i = 0; i < sample_ids(queued.item.sample, PART_FRAMES).count;
			     i++)
				correct_interrupted(naming, queued.item.sample, i);
			count_waiting(naming, queued.item.sample);
		}
		TRY(stage_pass(naming->next, &queued.item));
	}
	naming->postponed.count = naming->caught_up = 0;
	item_queue_release(&naming->waiting);
	return NULL;
}

static uint32_t counter_for_generated(struct naming *naming, const struct sample *sample,
				      const struct module *module)
{
	const struct generated_names *code =
		&machine_process_of(naming->machine, sample->thread)->code;
	enum unnamed_reason reason = resolver_unnamed_reason(naming->resolver, module->id);
	bool is_silent = reason == UNNAMED_JIT_MISSING && code_names_are_empty(&code->names) &&
			 !id_table_get(&naming->has_names, &naming->machine->catalog, module->id);

	return unnamed_stats_counter(&naming->stats, module, reason,
				     is_silent ? code->runtime : RUNTIME_NONE);
}

static uint32_t name_generated(struct naming *naming, const struct sample *sample, uint32_t id)
{
	struct catalog *catalog = &naming->machine->catalog;
	struct named_location *last = id_table_slot(&naming->generated, catalog, id);
	uint64_t revision = resolver_generated_revision(naming->resolver, sample->time);

	if (last->revision == revision)
		return last->id;
	struct location location = *catalog_location(catalog, id);
	struct site site = *catalog_site(catalog, location.site);

	resolver_name_generated(naming->resolver, &site, sample->time);
	if (!site.symbol) {
		unnamed_stats_count_unnamed(
			&naming->stats,
			counter_for_generated(naming, sample, site_module(catalog, &site)));
		return id;
	}
	*id_table_slot(&naming->has_names, catalog, site.module) = true;
	location.site = catalog_add_site(catalog, &site);
	*last = (struct named_location){ .revision = revision,
					 .id = catalog_add_location(catalog, &location) };
	return last->id;
}

static inline bool is_done(const struct naming *naming, const struct catalog *catalog,
			   uint32_t location)
{
	return id_table_get(&naming->states, catalog, location) == STATE_DONE;
}

/* Returns the location to use in place of this one. */
static NEVER_INLINE uint32_t visit(struct naming *naming, const struct sample *sample,
				   uint32_t location, bool is_code)
{
	uint32_t *slot = id_table_slot(&naming->states, &naming->machine->catalog, location);
	uint32_t state = *slot = *slot ?: describe(naming, sample, location);

	if (is_code && !naming->postponed.count)
		count_if_unnamed(naming, state);
	return state == STATE_GENERATED && is_code ? name_generated(naming, sample, location)
						   : location;
}

/* The index of the first location from `index` on that is not done, or the count. */
static inline size_t skip_done(const struct naming *naming, struct ids ids, size_t index)
{
	const uint32_t *states = naming->states.items;
	size_t end = id_table_end(&naming->states, &naming->machine->catalog);

	while (index < ids.count && ids.items[index] < end &&
	       states[ids.items[index]] == STATE_DONE)
		index++;
	return index;
}

static void visit_part(struct naming *naming, struct sample *sample, enum sample_part part)
{
	struct ids ids = sample_ids(sample, part);

	for (size_t i = 0; (i = skip_done(naming, ids, i)) < ids.count; i++) {
		uint32_t id = visit(naming, sample, ids.items[i], part != PART_ADDRESS_LOCATION);

		if (id != ids.items[i])
			replace_id(naming, sample, part, i, id);
		else if (part == PART_FRAMES && !naming->postponed.count)
			correct_interrupted(naming, sample, i);
		ids = sample_ids(sample, part);
	}
}

static void name_sample(struct naming *naming, struct sample *sample)
{
	if (!is_done(naming, &naming->machine->catalog, sample->location))
		sample->location = visit(naming, sample, sample->location, true);
	sample_each_part(part, sample, PARTS_OF_LOCATIONS)
		visit_part(naming, sample, part);
}

static struct error *pass_or_queue(struct naming *naming, struct item *item)
{
	if (LIKELY(!naming->postponed.count))
		return stage_pass(naming->next, item);
	item_queue_push(&naming->waiting, item);
	return item_queue_bytes(&naming->waiting) > WAITING_MAX ||
			       !resolver_is_loading(naming->resolver)
		       ? catch_up(naming)
		       : NULL;
}

static NEVER_INLINE struct error *take_sample(struct naming *naming, struct item *item)
{
	name_sample(naming, item->sample);
	return pass_or_queue(naming, item);
}

static NEVER_INLINE struct error *take_other(struct naming *naming, struct item *item)
{
	if (item->kind == ITEM_SIDEBAND)
		resolver_prefetch(naming->resolver, item->sideband);
	if (item->kind == ITEM_SIDEBAND || item->kind == ITEM_WATERMARK)
		return pass_or_queue(naming, item);
	TRY(catch_up(naming));
	return stage_pass(naming->next, item);
}

static struct error *take(void *state, struct item *item)
{
	struct naming *naming = state;

	if (UNLIKELY(item->kind != ITEM_SAMPLE))
		return take_other(naming, item);
	naming->stats.samples++;
	/* A sample without a call chain, at a place that is named already, needs no work at all. */
	if (!(item->sample->present & PARTS_OF_LOCATIONS) && !naming->postponed.count &&
	    is_done(naming, &naming->machine->catalog, item->sample->location))
		return stage_pass(naming->next, item);
	return take_sample(naming, item);
}

struct stage naming_stage(struct naming *naming)
{
	return (struct stage){ .take = take, .state = naming };
}

void naming_report(struct naming *naming, struct report *report)
{
	unnamed_stats_report(&naming->stats, report);
}
