#include "ring.h"

#include <limits.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "system_call.h"

bool ring_open(struct ring *ring, uint32_t cpu, clockid_t clock, bool is_backward, size_t size)
{
	struct perf_event_attr attr = idle_event();

	/* Events can share a ring only if they agree on the clock and the direction. */
	attr.use_clockid = true;
	attr.clockid = clock;
	attr.write_backward = is_backward;
	attr.watermark = true;
	attr.wakeup_watermark = is_backward ? size : size / 4;
	*ring = (struct ring){ .fd = perf_event_open(&attr, 0, (int)cpu, -1, 0),
			       .size = size,
			       .is_backward = is_backward };
	return ring->fd >= 0;
}

bool ring_map(struct ring *ring)
{
	/* A read-only mapping tells the kernel to overwrite old records. */
	void *start =
		mmap(NULL, getpagesize() + ring->size,
		     PROT_READ | (ring->is_backward ? 0 : PROT_WRITE), MAP_SHARED, ring->fd, 0);

	if (start == MAP_FAILED)
		return false;
	ring->control = start;
	ring->data = (uint8_t *)start + getpagesize();
	return true;
}

void ring_close(struct ring *ring)
{
	if (ring->control)
		munmap(ring->control, getpagesize() + ring->size);
	close_descriptor(&ring->fd);
}

/* Positions grow without bound, so the bytes between two may wrap around the end of the ring. */
static void copy_out(const struct ring *ring, uint64_t position, size_t size, struct buffer *out)
{
	size_t start = position & (ring->size - 1), before_end = MIN(size, ring->size - start);

	buffer_add(out, ring->data + start, before_end);
	buffer_add(out, ring->data, size - before_end);
}

/* Records are aligned to 8 bytes, so a header never wraps. */
static size_t size_at(const struct ring *ring, uint64_t position)
{
	return ((const struct perf_event_header *)(ring->data + (position & (ring->size - 1))))
		->size;
}

static void take_at(const struct ring *ring, uint64_t position, struct buffer *out,
		    record_taker *take, void *context)
{
	size_t start = position & (ring->size - 1), size = size_at(ring, position);
	AUTO(buffer_release) struct buffer joined = {};

	if (take && start + size <= ring->size) {
		take(context, bytes_of(ring->data + start, size));
		return;
	}
	copy_out(ring, position, size, take ? &joined : out);
	if (take)
		take(context, buffer_bytes(&joined));
}

/*
 * The head moves down, so records are met newest first. The oldest may be torn, and is left out.
 * Returns whether any were overwritten.
 */
static bool dump_backward(struct ring *ring, struct buffer *out, record_taker *take, void *context)
{
	AUTO_VEC u64_vec positions = {};

	ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 1);
	usleep(1000); /* a record that was begun before the pause still overwrites the oldest */
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	uint64_t written = ring->dumped - head, length = MIN(written, ring->size);

	for (uint64_t at = 0, size;
	     at < length && (size = size_at(ring, head + at)) && at + size <= length; at += size)
		vec_push(&positions, head + at);
	while (positions.count)
		take_at(ring, positions.items[--positions.count], out, take, context);
	ring->dumped = head;
	ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 0);
	return written > length;
}

bool ring_drain(struct ring *ring, struct buffer *out, record_taker *take, void *context)
{
	if (ring->is_backward)
		return dump_backward(ring, out, take, context);
	/* The longest such record has a path in it. */
	size_t room_needed = MIN(PATH_MAX + 256, ring->size / 4);
	uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE),
		 tail = ring->control->data_tail, oldest = tail;

	if (!take)
		copy_out(ring, tail, head - tail, out);
	for (; take && tail < head; tail += size_at(ring, tail))
		take_at(ring, tail, out, take, context);
	__atomic_store_n(&ring->control->data_tail, head, __ATOMIC_SEQ_CST);
	/* The kernel has gone on writing during the copy, and has had no more room until now. */
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_SEQ_CST) - oldest >
	       ring->size - room_needed;
}
