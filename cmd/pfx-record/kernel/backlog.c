#include "backlog.h"

#include <pthread.h>

enum { SPARES_MAX = 4 };

struct backlog {
	pthread_mutex_t lock;
	pthread_cond_t has_changed;
	struct batch *first, *last, *spares;
	size_t size, spare_count;
	bool is_closed;
};

struct backlog *backlog_create(void)
{
	struct backlog *backlog = xcalloc(1, sizeof(*backlog));

	*backlog = (struct backlog){ .lock = PTHREAD_MUTEX_INITIALIZER,
				     .has_changed = PTHREAD_COND_INITIALIZER };
	return backlog;
}

static void destroy_batches(struct batch *batch)
{
	for (struct batch *next; batch; batch = next) {
		next = batch->next;
		buffer_release(&batch->records);
		free(batch);
	}
}

void backlog_destroy(struct backlog *backlog)
{
	if (!backlog)
		return;
	destroy_batches(backlog->first);
	destroy_batches(backlog->spares);
	free(backlog);
}

/* What a batch counts for. Its buffer may be larger, but those pages are not touched. */
static size_t size_of(const struct batch *batch)
{
	return batch->records.size + sizeof(*batch);
}

bool backlog_is_full(struct backlog *backlog)
{
	pthread_mutex_lock(&backlog->lock);
	bool is_full = backlog->size >= BACKLOG_MAX;

	pthread_mutex_unlock(&backlog->lock);
	return is_full;
}

struct batch *backlog_spare(struct backlog *backlog)
{
	pthread_mutex_lock(&backlog->lock);
	struct batch *batch = backlog->spares;

	if (batch) {
		backlog->spares = batch->next;
		backlog->spare_count--;
	}
	pthread_mutex_unlock(&backlog->lock);
	batch = batch ?: xcalloc(1, sizeof(*batch));
	*batch = (struct batch){ .records = { .data = batch->records.data,
					      .capacity = batch->records.capacity } };
	return batch;
}

void backlog_add(struct backlog *backlog, struct batch *batch)
{
	pthread_mutex_lock(&backlog->lock);
	*(backlog->first ? &backlog->last->next : &backlog->first) = batch;
	backlog->last = batch;
	backlog->size += size_of(batch);
	pthread_mutex_unlock(&backlog->lock);
	pthread_cond_signal(&backlog->has_changed);
}

void backlog_close(struct backlog *backlog)
{
	pthread_mutex_lock(&backlog->lock);
	backlog->is_closed = true;
	pthread_mutex_unlock(&backlog->lock);
	pthread_cond_signal(&backlog->has_changed);
}

struct batch *backlog_take(struct backlog *backlog)
{
	pthread_mutex_lock(&backlog->lock);
	while (!backlog->first && !backlog->is_closed)
		pthread_cond_wait(&backlog->has_changed, &backlog->lock);
	struct batch *batch = backlog->first;

	if (batch) {
		backlog->first = TAKE(batch->next);
		backlog->size -= size_of(batch);
	}
	pthread_mutex_unlock(&backlog->lock);
	return batch;
}

void backlog_give_back(struct backlog *backlog, struct batch *batch)
{
	pthread_mutex_lock(&backlog->lock);
	if (backlog->spare_count < SPARES_MAX) {
		batch->next = backlog->spares;
		backlog->spares = TAKE(batch);
		backlog->spare_count++;
	}
	pthread_mutex_unlock(&backlog->lock);
	destroy_batches(batch);
}
