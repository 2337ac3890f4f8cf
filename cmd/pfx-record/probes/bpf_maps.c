#include "config.h"

#if HAVE_LIBBPF

#include "bpf_maps.h"

#include <bpf/bpf.h>
#include <ctype.h>
#include <errno.h>

#include "base/text.h"

void map_setting_release(struct map_setting *setting)
{
	vec_release(&setting->indexes);
	free(setting->event);
}

static bool is_array(const struct bpf_map *map)
{
	return bpf_map__type(map) == BPF_MAP_TYPE_ARRAY ||
	       bpf_map__type(map) == BPF_MAP_TYPE_PERCPU_ARRAY;
}

static bool take_index(const char **at, uint32_t *index)
{
	char *end;
	unsigned long long number = strtoull(*at, &end, starts_with(*at, "0x") ? 16 : 10);

	if (!isdigit((unsigned char)**at) || number > UINT32_MAX)
		return false;
	*index = number;
	*at = end;
	return true;
}

/* "[0,3...5]" or "[all]", at `at` in the term's name. */
static struct error *parse_indexes(struct event_text *in, const struct term *term, const char *at,
				   struct map_setting *setting)
{
	uint32_t size = bpf_map__max_entries(setting->map);
	uint64_t count = 0;

	if (!strcmp(at, "[all]"))
		return NULL;
	while (*at == (setting->indexes.count ? ',' : '[')) {
		const char *place = term->name.place + (++at - term->name.text);
		struct index_range range = {};
		bool is_sound = take_index(&at, &range.first);

		range.last = range.first;
		if (is_sound && starts_with(at, "...")) {
			at += strlen("...");
			is_sound = take_index(&at, &range.last) && range.last >= range.first;
		}
		if (!is_sound)
			return FAIL_AT(in, place, "expected an index, or a range such as 3...5");
		count += range.last - range.first;
		if (size && (is_array(setting->map) ? range.last : count) >= size)
			return FAIL_AT(in, place,
				       "index %u is outside the map '%s', which has %u entries",
				       range.last, bpf_map__name(setting->map), size);
		vec_push(&setting->indexes, range);
	}
	if (strcmp(at, setting->indexes.count ? "]" : "") != 0)
		return FAIL_AT(in, term->name.place + (at - term->name.text),
			       "expected indexes such as [0,3...5], and then =");
	return NULL;
}

static struct error *refuse_map(struct event_text *in, const char *place, const char *name,
				struct bpf_object *object)
{
	AUTO(buffer_release) struct buffer known = {};

	for (struct bpf_map *map = NULL; (map = bpf_object__next_map(object, map));)
		buffer_printf(&known, "%s%s", known.size ? ", " : "\nits maps are ",
			      bpf_map__name(map));
	return FAIL_AT(in, place, "the program has no map '%s'%s", name, buffer_string(&known));
}

static struct error *parse_value(struct event_text *in, const struct term *term,
				 struct map_setting *setting)
{
	const char *text = term->value.text;
	uint32_t size = bpf_map__value_size(setting->map);
	bool is_negative = text[0] == '-';

	if (size > sizeof(setting->value) || bpf_map__key_size(setting->map) > sizeof(uint64_t) ||
	    (!is_array(setting->map) && !setting->indexes.count))
		return FAIL_AT(in, term->name.place,
			       "only a map of integers can be set, and only an array as a whole");
	if (!text_parse_u64(text + is_negative, &setting->value) ||
	    (size < 8 && setting->value >> 8 * size))
		return FAIL_AT(in, term->value.place, "expected a number that fits in %u bytes",
			       size);
	setting->value = is_negative ? -setting->value : setting->value;
	return NULL;
}

struct error *map_setting_parse(struct event_text *in, const struct term *term,
				struct bpf_object *object, struct map_setting *setting)
{
	const char *start = term->name.text + strlen("map:");
	const char *dot = memrchr(start, '.', strcspn(start, "["));

	if (!dot || !term->value.text ||
	    (!starts_with(dot, ".value") && !starts_with(dot, ".event")))
		return FAIL_AT(in, term->name.place,
			       "expected map:NAME.value=N or map:NAME.event=EVENT");
	AUTO_FREE char *name = bytes_dup(bytes_of(start, dot - start));

	setting->map = bpf_object__find_map_by_name(object, name);
	if (!setting->map)
		return refuse_map(in, term->name.place + strlen("map:"), name, object);
	TRY(parse_indexes(in, term, dot + strlen(".value"), setting));
	if (starts_with(dot, ".value"))
		return parse_value(in, term, setting);
	if (bpf_map__type(setting->map) != BPF_MAP_TYPE_PERF_EVENT_ARRAY)
		return FAIL_AT(in, term->name.place, "'%s' is no BPF_MAP_TYPE_PERF_EVENT_ARRAY",
			       name);
	setting->event = xstrdup(term->value.text);
	return NULL;
}

struct error *map_setting_store_value(const struct map_setting *setting)
{
	struct index_range whole = { 0, bpf_map__max_entries(setting->map) - 1 };
	int cpus = libbpf_num_possible_cpus();
	AUTO_VEC u64_vec values = {};

	/* A map with a value for each CPU reads them all. Any other reads the first. */
	do
		vec_push(&values, setting->value);
	while ((int)values.count < cpus);
	for (size_t i = 0; i < MAX(setting->indexes.count, 1); i++) {
		struct index_range range =
			setting->indexes.count ? setting->indexes.items[i] : whole;

		for (uint64_t key = range.first; key <= range.last; key++)
			if (bpf_map_update_elem(bpf_map__fd(setting->map), &key, values.items,
						BPF_ANY))
				return error_errno("cannot set index %lu of the map '%s'", key,
						   bpf_map__name(setting->map));
	}
	return NULL;
}

struct error *map_setting_store_event(const struct map_setting *setting, uint32_t cpu, int fd)
{
	bool is_wanted = !setting->indexes.count;

	vec_each(range, &setting->indexes)
		is_wanted |= cpu >= range->first && cpu <= range->last;
	if (!is_wanted || !bpf_map_update_elem(bpf_map__fd(setting->map), &cpu, &fd, BPF_ANY))
		return NULL;
	return error_new("cannot put %s into the map '%s' for CPU %u: %s", setting->event,
			 bpf_map__name(setting->map), cpu,
			 errno == E2BIG	       ? "the map is too small; leave out its max_entries"
			 : errno == EOPNOTSUPP ? "give the event the term no-inherit"
					       : strerror(errno));
}

#endif
