#include "stacks.h"

struct error *stacks_start(struct stacks *stacks, const struct stack_naming *naming)
{
	const field_set usual = F(COMM) | F(PERIOD);
	const field_set allowed = usual | F(PID) | F(TID) | F(HOST) | F(EVENT);

	stacks->naming = naming;
	stacks->fields = usual;
	vec_each(word, &stacks->printer->options->fields) {
		if (word->action == WORD_CLEAR) /* a plain list adds, too */
			continue;
		if (!(FIELD_BIT(word->field) & allowed))
			return error_usage(
				"-F: '%s' has no place in a summary of stacks, which takes "
				"comm, pid, tid, host, event and period",
				word->name);
		stacks->fields = fields_apply(&(field_words){ word, 1 }, stacks->fields);
	}
	return NULL;
}

void stacks_release(struct stacks *stacks)
{
	strings_release(&stacks->all);
	strings_release(&stacks->event_names);
	vec_release(&stacks->weights);
	vec_release(&stacks->event_ids);
	vec_release(&stacks->is_clock);
	cache_release(&stacks->threads);
	cache_release(&stacks->locations);
	buffer_release(&stacks->key);
	vec_release(&stacks->frames);
}

static uint32_t name_event(struct stacks *stacks, uint32_t id)
{
	const struct event *events = stacks->printer->catalog->events.items, *event = &events[id];
	unsigned namesakes = 0;

	for (uint32_t other = 1; other < id; other++)
		namesakes += events[other].host == event->host &&
			     !strcmp(events[other].name, event->name);
	AUTO_FREE char *name = namesakes || !*event->name
				       ? xasprintf("%s#%u", event->name, namesakes + 1)
				       : xstrdup(event->name);
	uint32_t result = strings_add(&stacks->event_names, bytes_of_string(name));

	*vec_slot(&stacks->is_clock, result) = (stacks->fields & F(PERIOD)) &&
					       (event_is_software(event, PERF_COUNT_SW_CPU_CLOCK) ||
						event_is_software(event, PERF_COUNT_SW_TASK_CLOCK));
	return *vec_slot(&stacks->event_ids, id) = result;
}

struct error *stacks_take_other(void *state, const struct item *item)
{
	struct stacks *stacks = state;

	if (item->kind == ITEM_EVENT &&
	    !event_is_software(catalog_event(stacks->printer->catalog, item->id),
			       PERF_COUNT_SW_DUMMY))
		name_event(stacks, item->id);
	if (item->kind == ITEM_RESET) {
		cache_clear(&stacks->threads);
		cache_clear(&stacks->locations);
	}
	return NULL;
}

static inline const struct piece *thread_piece(struct stacks *stacks, uint32_t id)
{
	const struct piece *piece = cache_find(&stacks->threads, id);

	if (LIKELY(piece))
		return piece;
	stacks->naming->add_thread(stacks, catalog_thread(stacks->printer->catalog, id),
				   cache_begin(&stacks->threads));
	return cache_end(&stacks->threads, id, false);
}

static const struct piece *name_location(struct stacks *stacks, uint32_t id)
{
	bool ends_chain = printer_expand(stacks->printer, id, &stacks->frames);
	struct buffer *ids = cache_begin(&stacks->locations);

	printer_check_site(stacks->printer, catalog_site_of(stacks->printer->catalog, id),
			   SITE_NAMED);
	if (stacks->frames.count)
		stacks->naming->add_frames(stacks, &stacks->frames, ids);
	return cache_end(&stacks->locations, id, ends_chain);
}

static inline const struct piece *location_piece(struct stacks *stacks, uint32_t id)
{
	return cache_find(&stacks->locations, id) ?: name_location(stacks, id);
}

struct error *stacks_add(void *state, const struct sample *sample)
{
	struct stacks *stacks = state;
	struct printer *printer = stacks->printer;
	struct ids frames = printer_has_chain(printer, sample) ? printer_frames(printer, sample)
							       : (struct ids){};
	bool is_cut = frames.count && (sample_has(sample, PART_TRUNCATION) ||
				       frames.count < sample_ids(sample, PART_FRAMES).count);
	struct buffer *key = &stacks->key;

	if (!frames.count)
		frames = (struct ids){ &sample->location, 1 };
	for (size_t i = 0; printer->options->stop_symbols.count && i < frames.count; i++) {
		if (location_piece(stacks, frames.items[i])->ends_chain) {
			frames.count = i + 1;
			is_cut = false;
		}
	}
	key->size = 0;
	buffer_add_u32(key, *vec_slot(&stacks->event_ids, sample->event)
				    ?: name_event(stacks, sample->event));
	cache_copy(&stacks->threads, thread_piece(stacks, sample->thread), key);
	if (is_cut)
		stacks->naming->add_cut(stacks, key);
	while (frames.count)
		cache_copy(&stacks->locations, location_piece(stacks, frames.items[--frames.count]),
			   key);
	*vec_slot(&stacks->weights, strings_add(&stacks->all, buffer_bytes(key))) +=
		stacks->fields & F(PERIOD) ? sample->period : 1;
	return NULL;
}
