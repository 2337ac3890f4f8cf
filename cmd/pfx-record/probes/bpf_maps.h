/* The terms that set a BPF object's maps: map:NAME.value[INDEXES]=N and map:NAME.event=EVENT. */
#pragma once

#include <bpf/libbpf.h>

#include "../events/syntax.h"

struct map_setting {
	struct bpf_map *map;
	VEC(struct index_range {
		uint32_t first;
		uint32_t last;
	}) indexes; /* an empty list means every index */
	uint64_t value;
	char *event; /* the name of an event to store in place of `value`, or NULL */
};

MUST_CHECK struct error *map_setting_parse(struct event_text *in, const struct term *term,
					   struct bpf_object *object, struct map_setting *setting);
void map_setting_release(struct map_setting *setting);

/* These two store the setting in the map, which must have been loaded. */
MUST_CHECK struct error *map_setting_store_value(const struct map_setting *setting);
MUST_CHECK struct error *map_setting_store_event(const struct map_setting *setting, uint32_t cpu,
						 int fd);
