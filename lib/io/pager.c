#include "io/pager.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "os/thread.h"

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22 /* Before Linux 5.14 it fails, and the reader takes the faults. */
#endif

enum {
	STEP = 4 * MIB,
	/* A fault maps this much. Asking for each of the other pages too would double the time. */
	FAULT_AROUND = 64 * KIB,
	AHEAD = 12 * MIB,
	/* Records that wait to be put in order lie a little behind. They would fault back in. */
	BEHIND = 48 * MIB,
	/* If the thread gets no CPU and lags by this much, the reader releases pages itself. */
	LAG_MAX = 16 * MIB,
};

struct pager {
	struct bytes mapping;
	atomic_size_t start; /* of the pages that are in place */
	size_t end;
	struct os_thread thread;

	pthread_mutex_t lock; /* for the rest, which only the reader changes */
	pthread_cond_t changed;
	size_t position; /* a multiple of STEP */
	bool is_stopping;
};

static void advise(const struct pager *pager, size_t offset, size_t size, int advice)
{
	madvise((void *)(pager->mapping.data + offset), MIN(size, pager->mapping.size - offset),
		advice);
}

static void release_behind(struct pager *pager, size_t position, size_t kept)
{
	for (size_t start; (start = pager->start) + kept < position;)
		if (atomic_compare_exchange_strong(&pager->start, &start, start + STEP))
			advise(pager, start, STEP, MADV_DONTNEED);
}

static void map_ahead(struct pager *pager, size_t position)
{
	size_t wanted = MIN(position + AHEAD, pager->mapping.size);

	for (pager->end = MAX(pager->end, position);
	     pager->end < wanted && pager->end >= pager->start; pager->end += FAULT_AROUND)
		advise(pager, pager->end, 1, MADV_POPULATE_READ);
}

static void *follow_reader(void *context)
{
	struct pager *pager = context;

	pthread_mutex_lock(&pager->lock);
	while (!pager->is_stopping) {
		size_t position = pager->position;

		pthread_mutex_unlock(&pager->lock);
		map_ahead(pager, position);
		release_behind(pager, position, BEHIND);
		pthread_mutex_lock(&pager->lock);
		while (pager->position == position && !pager->is_stopping)
			pthread_cond_wait(&pager->changed, &pager->lock);
	}
	pthread_mutex_unlock(&pager->lock);
	return NULL;
}

struct pager *pager_create(struct bytes mapping)
{
	if (mapping.size <= AHEAD)
		return NULL;
	struct pager *pager = xcalloc(1, sizeof(*pager));

	*pager = (struct pager){ .mapping = mapping,
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .changed = PTHREAD_COND_INITIALIZER };
	os_thread_try_start_without_signals(&pager->thread, follow_reader, pager);
	return pager;
}

static void tell_thread(struct pager *pager, size_t position, bool is_stopping)
{
	pthread_mutex_lock(&pager->lock);
	pager->position = position;
	pager->is_stopping = is_stopping;
	pthread_mutex_unlock(&pager->lock);
	pthread_cond_signal(&pager->changed);
}

void pager_destroy(struct pager *pager)
{
	if (pager && pager->thread.is_running) {
		tell_thread(pager, pager->position, true);
		os_thread_join(&pager->thread);
	}
	free(pager);
}

void pager_advance(struct pager *pager, size_t position)
{
	position -= position % STEP;
	release_behind(pager, position, BEHIND + LAG_MAX);
	if (pager->thread.is_running && position != pager->position)
		tell_thread(pager, position, false);
}
