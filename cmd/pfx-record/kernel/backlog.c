#include "backlog.h"

#include <pthread.h>

enum { SPARES_MAX = 4 };

struct queue {
	pthread_cond_t has_changed;
	struct batch *first, *last;
	bool is_closed;
};

struct backlog {
	pthread_mutex_t lock;
	struct queue queues[QUEUES];
	size_t size; /* of the batches in all queues */
	struct batch *spares;
	size_t spare_count;
	struct stack_tops stack_tops;
};

struct backlog *backlog_create(void)
{
	struct backlog *backlog = xcalloc(1, sizeof(*backlog));
	pthread_condattr_t monotonic;

	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_mutex_init(&backlog->lock, NULL);
	for (int queue = 0; queue < QUEUES; queue++)
		pthread_cond_init(&backlog->queues[queue].has_changed, &monotonic);
	pthread_condattr_destroy(&monotonic);
	return backlog;
}

static void destroy_batches(struct batch *batch)
{
	for (struct batch *next; batch; batch = next) {
		next = batch->next;
		buffer_release(&batch->records);
		buffer_release(&batch->before);
		free(batch);
	}
}

void backlog_destroy(struct backlog *backlog)
{
	if (!backlog)
		return;
	for (int queue = 0; queue < QUEUES; queue++)
		destroy_batches(backlog->queues[queue].first);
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

struct stack_tops *backlog_stack_tops(struct backlog *backlog)
{
	return &backlog->stack_tops;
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
	buffer_release(&batch->before);
	*batch = (struct batch){ .records = { .data = batch->records.data,
					      .capacity = batch->records.capacity } };
	return batch;
}

void backlog_add(struct backlog *backlog, enum backlog_queue queue, struct batch *batch)
{
	struct queue *to = &backlog->queues[queue];

	pthread_mutex_lock(&backlog->lock);
	*(to->first ? &to->last->next : &to->first) = batch;
	to->last = batch;
	backlog->size += size_of(batch);
	pthread_mutex_unlock(&backlog->lock);
	pthread_cond_signal(&to->has_changed);
}

void backlog_close(struct backlog *backlog, enum backlog_queue queue)
{
	pthread_mutex_lock(&backlog->lock);
	backlog->queues[queue].is_closed = true;
	pthread_mutex_unlock(&backlog->lock);
	pthread_cond_signal(&backlog->queues[queue].has_changed);
}

struct batch *backlog_take(struct backlog *backlog, enum backlog_queue queue, uint64_t timeout)
{
	struct queue *from = &backlog->queues[queue];
	uint64_t end = monotonic_now() + timeout;
	const struct timespec deadline = { .tv_sec = (time_t)(end / NS_PER_SECOND),
					   .tv_nsec = (long)(end % NS_PER_SECOND) };
	int failure = 0;

	pthread_mutex_lock(&backlog->lock);
	while (!from->first && !from->is_closed && !failure)
		failure = timeout ? pthread_cond_timedwait(&from->has_changed, &backlog->lock,
							   &deadline)
				  : pthread_cond_wait(&from->has_changed, &backlog->lock);
	struct batch *batch = from->first;

	if (batch) {
		from->first = TAKE(batch->next);
		backlog->size -= size_of(batch);
	}
	pthread_mutex_unlock(&backlog->lock);
	return batch;
}

bool backlog_has_ended(struct backlog *backlog, enum backlog_queue queue)
{
	pthread_mutex_lock(&backlog->lock);
	bool has_ended = backlog->queues[queue].is_closed && !backlog->queues[queue].first;

	pthread_mutex_unlock(&backlog->lock);
	return has_ended;
}

void backlog_give_back(struct backlog *backlog, struct batch *batch)
{
	pthread_mutex_lock(&backlog->lock);
	/* A drain would have to enlarge a rewritten batch, which costs page faults. */
	if (backlog->spare_count < SPARES_MAX && !batch->is_rewritten) {
		batch->next = backlog->spares;
		backlog->spares = TAKE(batch);
		backlog->spare_count++;
	}
	pthread_mutex_unlock(&backlog->lock);
	destroy_batches(batch);
}

void backlog_replace_records(struct backlog *backlog, struct batch *batch, struct buffer records)
{
	struct batch *spare = xcalloc(1, sizeof(*spare));

	spare->records = batch->records;
	batch->records = records;
	batch->is_rewritten = true;
	backlog_give_back(backlog, spare);
}
