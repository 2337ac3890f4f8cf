#include "event/event.h"

#include "base/cursor.h"

#define EACH_STRING(event)                                                                         \
	{                                                                                          \
		&(event)->name, &(event)->pmu, &(event)->group, &(event)->trace_system,            \
			&(event)->trace_format                                                     \
	}

void event_release(struct event *event)
{
	char **strings[] = EACH_STRING(event);

	for (size_t i = 0; i < COUNT_OF(strings); i++)
		free(*strings[i]);
	*event = (struct event){};
}

struct event event_copy(const struct event *event)
{
	struct event copy = *event;
	char **strings[] = EACH_STRING(&copy);

	for (size_t i = 0; i < COUNT_OF(strings); i++)
		if (*strings[i])
			*strings[i] = xstrdup(*strings[i]);
	return copy;
}

/* A big-endian compiler lays out bit fields from the top down. */
static uint64_t mirror_flags(uint64_t flags)
{
	uint64_t mirrored = 0;

	for (int bit = 0; bit < 64; bit++)
		mirrored |= (flags >> bit & 1) << (63 - bit);
	return mirrored;
}

static void swap_attr(struct event *event)
{
	/* The sizes of the fields of struct perf_event_attr. Any further ones count as 8 bytes. */
	static const uint8_t sizes[] = { 4, 4, 8, 8, 8, 8, 8, 4, 4, 8, 8,
					 8, 8, 4, 4, 8, 4, 2, 2, 4, 4 };
	uint8_t *bytes = (uint8_t *)event->attr_words;

	for (size_t i = 0, at = 0, size; at < sizeof(event->attr_words); i++, at += size) {
		size = i < COUNT_OF(sizes) ? sizes[i] : 8;
		struct cursor field = cursor_of(bytes_of(bytes + at, size), true);
		uint64_t value = cursor_uint(&field, size);

		memcpy(bytes + at, &value, size);
	}
	event->attr_words[ATTR_FLAGS] = mirror_flags(event->attr_words[ATTR_FLAGS]);
	event->attr.precise_ip = (event->attr.precise_ip & 1) << 1 | event->attr.precise_ip >> 1;
}

void event_set_attr(struct event *event, struct bytes attr, bool swap)
{
	memset(event->attr_words, 0, sizeof(event->attr_words));
	if (attr.size)
		memcpy(event->attr_words, attr.data, MIN(attr.size, sizeof(event->attr_words)));
	if (swap)
		swap_attr(event);
}

bool event_address_is_location(const struct event *event)
{
	return event_is_software(event, PERF_COUNT_SW_PAGE_FAULTS) ||
	       event_is_software(event, PERF_COUNT_SW_PAGE_FAULTS_MIN) ||
	       event_is_software(event, PERF_COUNT_SW_PAGE_FAULTS_MAJ) ||
	       (event->attr.type == PERF_TYPE_HARDWARE && !event->attr.freq &&
		event->attr.config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS &&
		event->attr.sample_period == 1);
}
