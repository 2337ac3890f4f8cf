/*
 * --format pprof: a gzipped profile.proto. An address is given as its offset in its module, so
 * that all the processes that run a binary share its locations.
 */
#include <libdeflate.h>

#include "../escape.h"
#include "profile.pb-c.h"
#include "stacks.h"

enum { LABEL_THREAD, LABEL_PID, LABEL_TID, LABEL_HOST, LABELS };

/* The key of a location. Pairs of a function's id and a line follow it. */
struct place {
	uint64_t mapping, address;
};

struct pprof {
	struct stacks stacks; /* an event, the strings of the labels, and then locations */
	struct strings strings;
	struct map function_ids, mapping_ids;
	VEC(Pprof__Function) functions;
	VEC(Pprof__Mapping) mappings;
	struct strings places;
	uint64_t first_time, last_time;
	struct buffer scratch;
};

static uint32_t add_string(struct pprof *pprof, const char *text)
{
	pprof->scratch.size = 0;
	add_escaped(&pprof->scratch, SYNTAX_PLAIN, bytes_of_string(text ?: ""));
	return strings_add(&pprof->strings, buffer_bytes(&pprof->scratch));
}

static void add_thread(struct stacks *stacks, const struct thread *thread, struct buffer *ids)
{
	const struct catalog *catalog = stacks->printer->catalog;
	AUTO_FREE char *pid = xasprintf("%d", thread->pid);
	AUTO_FREE char *tid = xasprintf("%d", thread->tid);
	const char *values[LABELS] = { catalog_string(catalog, thread->name),
				       stacks->fields & F(PID) ? pid : NULL,
				       stacks->fields & F(TID) ? tid : NULL,
				       catalog_host(catalog, thread->host)->name };

	for (int label = 0; label < LABELS; label++)
		buffer_add_u32(ids, add_string((struct pprof *)stacks, values[label]));
}

static void add_line(struct pprof *pprof, const char *name, struct source_line line,
		     struct buffer *key)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;

	function.name = add_string(pprof, name ?: "[unknown]");
	function.filename =
		add_string(pprof, catalog_string(pprof->stacks.printer->catalog, line.file));
	function.id = map_get(&pprof->function_ids, function.name, function.filename);
	if (!function.id) {
		function.id = pprof->functions.count + 1;
		map_put(&pprof->function_ids, function.name, function.filename, function.id);
		vec_push(&pprof->functions, function);
	}
	buffer_add_u32(key, function.id);
	buffer_add_u32(key, line.number);
}

static uint64_t add_mapping(struct pprof *pprof, const struct module *module,
			    const struct site *site)
{
	enum { PAGE = 4096 };
	uint32_t name = add_string(pprof, module->name);
	uint32_t build_id = add_string(pprof, build_id_text(module_build_id(module)).hex);
	uint64_t page = site->offset / PAGE * PAGE;

	if (!map_get(&pprof->mapping_ids, name, build_id)) {
		Pprof__Mapping mapping = PPROF__MAPPING__INIT;

		mapping.id = pprof->mappings.count + 1;
		mapping.memory_start = page;
		mapping.filename = name;
		mapping.build_id = build_id;
		/* Or pprof would look in whatever file has that name. */
		mapping.has_functions = true;
		map_put(&pprof->mapping_ids, name, build_id, mapping.id);
		vec_push(&pprof->mappings, mapping);
	}
	Pprof__Mapping *mapping =
		&pprof->mappings.items[map_get(&pprof->mapping_ids, name, build_id) - 1];

	mapping->memory_start = mapping->file_offset = MIN(mapping->memory_start, page);
	mapping->memory_limit = MAX(mapping->memory_limit, page + PAGE);
	mapping->has_filenames = mapping->has_line_numbers |= site->line.file != 0;
	mapping->has_inline_frames |= site->inline_count != 0;
	return mapping->id;
}

static void add_frames(struct stacks *stacks, const frame_list *frames, struct buffer *ids)
{
	struct pprof *pprof = (struct pprof *)stacks;
	const struct site *site = frames->items[0].site;
	const struct module *module = site_module(stacks->printer->catalog, site);
	struct place place = { module ? add_mapping(pprof, module, site) : 0,
			       module ? site->offset - site_step_back(site) : 0 };
	AUTO(buffer_release) struct buffer key = {};

	buffer_add(&key, &place, sizeof(place));
	vec_each(frame, frames)
		add_line(pprof, frame->name, frame->line, &key);
	buffer_add_u32(ids, strings_add(&pprof->places, buffer_bytes(&key)));
}

static void add_cut(struct stacks *stacks, struct buffer *ids)
{
	struct pprof *pprof = (struct pprof *)stacks;
	AUTO(buffer_release) struct buffer key = {};

	buffer_fill(&key, 0, sizeof(struct place));
	add_line(pprof, "[truncated]", (struct source_line){}, &key);
	buffer_add_u32(ids, strings_add(&pprof->places, buffer_bytes(&key)));
}

static struct error *start(void *state)
{
	static const struct stack_naming naming = { add_thread, add_cut, add_frames };

	return stacks_start(state, &naming);
}

static void release(void *state)
{
	struct pprof *pprof = state;

	stacks_release(&pprof->stacks);
	strings_release(&pprof->strings);
	strings_release(&pprof->places);
	map_release(&pprof->function_ids);
	map_release(&pprof->mapping_ids);
	vec_release(&pprof->functions);
	vec_release(&pprof->mappings);
	buffer_release(&pprof->scratch);
}

static struct error *add_sample(void *state, const struct sample *sample)
{
	struct pprof *pprof = state;
	const struct host *host = sample_host(pprof->stacks.printer->catalog, sample);

	if (sample->time != NO_TIME) {
		pprof->last_time = sample->time + host->wall_offset;
		pprof->first_time = pprof->first_time ?: pprof->last_time;
	}
	return stacks_add(state, sample);
}

/* Messages that are written one after another count as one, so each item goes in its own. */
static void pack(const Pprof__Profile *part, struct buffer *out)
{
	pprof__profile__pack(part, buffer_extend(out, pprof__profile__get_packed_size(part)));
}

#define PACK_ONE(out, member, item)                                                                \
	do {                                                                                       \
		Pprof__Profile part = PPROF__PROFILE__INIT;                                        \
		__auto_type pointer = (item);                                                      \
		part.n_##member = 1;                                                               \
		part.member = &pointer;                                                            \
		pack(&part, out);                                                                  \
	} while (0)

static uint32_t first_event_with_weight(const struct stacks *stacks)
{
	uint32_t first = UINT32_MAX;
	uint64_t weight;

	for (size_t i = 0; i < stacks_count(stacks); i++) {
		uint32_t event = stacks_get(stacks, i, &weight).items[0];

		first = weight ? MIN(first, event) : first;
	}
	return first;
}

static void pack_sample_types(struct pprof *pprof, struct buffer *out)
{
	const struct stacks *stacks = &pprof->stacks;
	Pprof__Profile profile = PPROF__PROFILE__INIT;
	uint32_t shown = first_event_with_weight(stacks);

	for (size_t event = 1; event <= stacks->event_names.list.count; event++) {
		Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;

		type.type = add_string(pprof, strings_get(&stacks->event_names, event));
		type.unit =
			add_string(pprof, stacks->is_clock.items[event] ? "nanoseconds" : "count");
		if (event == shown)
			profile.default_sample_type = type.type;
		PACK_ONE(out, sample_type, &type);
	}
	vec_each(host, &stacks->printer->catalog->hosts)
		if (host->flags & HOST_WALL_CLOCK)
			profile.time_nanos = (int64_t)pprof->first_time;
	profile.duration_nanos = (int64_t)(pprof->last_time - pprof->first_time);
	pack(&profile, out);
}

static void pack_samples(struct pprof *pprof, struct buffer *out)
{
	static const char *const keys[LABELS] = { "thread", "pid", "tid", "host" };
	size_t events = pprof->stacks.event_names.list.count;
	AUTO_FREE int64_t *values = xcalloc(events, sizeof(*values));
	Pprof__Label labels[LABELS], *present[LABELS];
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	AUTO_VEC u64_vec locations = {};

	for (int label = 0; label < LABELS; label++) {
		pprof__label__init(&labels[label]);
		labels[label].key = add_string(pprof, keys[label]);
	}
	sample.label = present;
	sample.value = values;
	sample.n_value = events;
	for (size_t i = 0; i < stacks_count(&pprof->stacks); i++) {
		uint64_t weight;
		struct ids ids = stacks_get(&pprof->stacks, i, &weight);

		sample.n_label = locations.count = 0;
		for (int label = 0; label < LABELS; label++)
			if ((labels[label].str = ids.items[1 + label]))
				present[sample.n_label++] = &labels[label];
		while (ids.count > 1 + LABELS)
			vec_push(&locations, ids.items[--ids.count]);
		sample.location_id = locations.items;
		sample.n_location_id = locations.count;
		values[ids.items[0] - 1] = (int64_t)weight;
		PACK_ONE(out, sample, &sample);
		values[ids.items[0] - 1] = 0;
	}
}

static void pack_location(struct pprof *pprof, uint32_t id, struct buffer *out)
{
	struct cursor key = cursor_of(strings_bytes(&pprof->places, id), false);
	Pprof__Location location = PPROF__LOCATION__INIT;

	location.id = id;
	location.mapping_id = cursor_u64(&key);
	location.address = cursor_u64(&key);
	location.n_line = cursor_left(&key) / 8;
	AUTO_FREE Pprof__Line *lines = xcalloc(location.n_line, sizeof(*lines));
	AUTO_FREE Pprof__Line **pointers = xcalloc(location.n_line, sizeof(Pprof__Line *));

	for (size_t i = 0; i < location.n_line; i++) {
		pprof__line__init(pointers[i] = &lines[i]);
		lines[i].function_id = cursor_u32(&key);
		lines[i].line = cursor_u32(&key);
	}
	location.line = pointers;
	PACK_ONE(out, location, &location);
}

static void add_gzipped(struct bytes bytes, struct buffer *out)
{
	struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(1);

	if (!compressor)
		out_of_memory();
	size_t room = libdeflate_gzip_compress_bound(compressor, bytes.size);

	out->size += libdeflate_gzip_compress(compressor, bytes.data, bytes.size,
					      buffer_room(out, room), room);
	libdeflate_free_compressor(compressor);
}

static struct error *finish(void *state, const char *failure)
{
	struct pprof *pprof = state;
	AUTO(buffer_release) struct buffer packed = {};

	pack_sample_types(pprof, &packed);
	pack_samples(pprof, &packed);
	vec_each(mapping, &pprof->mappings)
		PACK_ONE(&packed, mapping, mapping);
	for (size_t id = 1; id <= pprof->places.list.count; id++)
		pack_location(pprof, id, &packed);
	vec_each(function, &pprof->functions)
		PACK_ONE(&packed, function, function);
	for (size_t id = 0; id <= pprof->strings.list.count; id++)
		PACK_ONE(&packed, string_table, (char *)strings_get(&pprof->strings, id));
	add_gzipped(buffer_bytes(&packed), &pprof->stacks.printer->output.buffer);
	return NULL;
}

const struct format pprof_format = {
	"pprof",	  sizeof(struct pprof), OUTPUT_BINARY,
	.start = start,	  .sample = add_sample, .other = stacks_take_other,
	.finish = finish, .release = release,
};
