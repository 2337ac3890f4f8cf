#include "rings.h"

#include <errno.h>
#include <unistd.h>

#include "refusal.h"

/* Large enough that nothing is lost if the recorder is kept waiting for about 50 ms. */
static size_t default_size(const struct recording *recording)
{
	size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * getpagesize();
	size_t size = 512 * KIB, all_rings = MAX(256 * MIB, memory / 128);

	vec_each(selector, &recording->selectors->list) {
		const struct perf_event_attr *attr = &selector->event.attr;

		if (attr->sample_stack_user && selector->unwinding != UNWIND_LEAF)
			size = MAX(size, attr->sample_stack_user > 8 * KIB ? 16 * MIB : 4 * MIB);
		else if (!selector->is_internal && (!attr->freq || attr->sample_freq > 10000))
			size = MAX(size, 4 * MIB);
	}
	while (size > 512 * KIB && size * recording->cpus.count > all_rings)
		size /= 2;
	return size;
}

/* If locked memory is short, the default size is halved until it fits. A size from -m is not. */
struct error *rings_open(ring_vec *rings, const struct recording *recording)
{
	const struct settings *settings = recording->settings;
	const u32_vec *cpus = &recording->cpus;
	size_t size = settings->ring_size ?: default_size(recording), count = cpus->count;

	vec_each(selector, &recording->selectors->list)
		if (selector->event.attr.write_backward)
			count = 2 * cpus->count;
	while (rings->count < count) {
		size_t i = rings->count;
		struct ring *ring = vec_add(rings);

		if (!ring_open(ring, cpus->items[i % cpus->count], settings->clock,
			       i >= cpus->count, size))
			return explain_refusal(settings, NULL, errno);
		if (ring_map(ring))
			continue;
		if (settings->ring_size || size <= 128 * KIB)
			return explain_ring_refusal(size, count, errno);
		rings_close(rings);
		size /= 2;
	}
	return NULL;
}

void rings_close(ring_vec *rings)
{
	vec_each(ring, rings)
		ring_close(ring);
	vec_release(rings);
}

const struct ring *rings_find(const ring_vec *rings, const struct recording *recording,
			      const struct perf_event_attr *attr, uint32_t cpu)
{
	const u32_vec *cpus = &recording->cpus;
	size_t place = MIN(cpu, cpus->count - 1); /* which is right unless the list has gaps */

	while (cpus->items[place] > cpu)
		place--;
	return &rings->items[place + (attr->write_backward ? cpus->count : 0)];
}
