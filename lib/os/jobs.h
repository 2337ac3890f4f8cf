/*
 * Work that other CPUs can do in the meantime. A pool starts threads as jobs come, up to one for
 * each CPU but that of its owner. A thread that waits for a job runs queued ones, so the result
 * never depends on how many threads there are. A job may start other jobs, and must then wait for
 * those. It may also wait for any job that was started before it.
 */
#pragma once

#include <stdatomic.h>

#include "base/util.h"

struct job_pool;

/* A zeroed job counts as done. It must not move until it is done. */
struct job {
	void (*run)(void *context);
	void *context;
	struct job_pool *pool;
	const struct job *parent; /* that started it, or NULL */
	struct job *next;	  /* in the queue */
	atomic_bool is_pending;
};

/* The number of CPUs that this process may run on. */
size_t usable_cpu_count(void);

/* With a single CPU the result is NULL, which is a pool that runs each job at once. */
struct job_pool *job_pool_create(void);
/* All of its jobs must be done. */
void job_pool_destroy(struct job_pool *pool);

/* Whether any of its jobs is queued or running. */
bool job_pool_is_busy(const struct job_pool *pool);

void job_start(struct job *job, struct job_pool *pool, void (*run)(void *context), void *context);

/* Once this is true, all that the job has written can be read. */
static inline bool job_is_done(const struct job *job)
{
	return !job->is_pending;
}

/* Returns when the job is done. */
void job_finish(struct job *job);
