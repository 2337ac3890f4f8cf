#include "os/jobs.h"

#include <pthread.h>
#include <sched.h>

#include "base/vec.h"
#include "os/thread.h"

struct job_pool {
	atomic_size_t pending; /* the number of jobs that are queued or running */
	size_t threads_max;

	pthread_mutex_t lock;	  /* for the rest */
	pthread_cond_t has_job;	  /* for the pool's threads */
	pthread_cond_t has_news;  /* for those in job_finish(): a job is queued or done */
	struct job *first, **end; /* of the queue */
	VEC(struct os_thread) threads;
	bool is_stopping;
};

/* The innermost job on this thread's stack, or NULL. */
static _Thread_local const struct job *running;

size_t usable_cpu_count(void)
{
	cpu_set_t allowed;

	return sched_getaffinity(0, sizeof(allowed), &allowed) ? CPU_SETSIZE : CPU_COUNT(&allowed);
}

struct job_pool *job_pool_create(void)
{
	size_t cpu_count = usable_cpu_count();

	if (cpu_count == 1)
		return NULL;
	struct job_pool *pool = xcalloc(1, sizeof(*pool));

	*pool = (struct job_pool){ .threads_max = cpu_count - 1,
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .has_job = PTHREAD_COND_INITIALIZER,
				   .has_news = PTHREAD_COND_INITIALIZER,
				   .end = &pool->first };
	return pool;
}

void job_pool_destroy(struct job_pool *pool)
{
	if (!pool)
		return;
	pthread_mutex_lock(&pool->lock);
	pool->is_stopping = true;
	pthread_mutex_unlock(&pool->lock);
	pthread_cond_broadcast(&pool->has_job);
	vec_each(thread, &pool->threads)
		os_thread_join(thread);
	vec_release(&pool->threads);
	free(pool);
}

bool job_pool_is_busy(const struct job_pool *pool)
{
	return pool && pool->pending;
}

/*
 * Takes the first job that this thread may run, or returns NULL. A job that waits runs only what it
 * needs. Any other might wait for it in turn, and from above it on the stack would do so for ever.
 */
static struct job *take_job(struct job_pool *pool, const struct job *awaited)
{
	struct job **link = &pool->first;

	while (running && *link && *link != awaited && (*link)->parent != running)
		link = &(*link)->next;
	struct job *job = *link;

	if (!job)
		return NULL;
	*link = job->next;
	if (!*link)
		pool->end = link;
	return job;
}

/* Runs a job of the queue, or else waits for news. The caller holds the lock. */
static void run_or_wait(struct job_pool *pool, const struct job *awaited, pthread_cond_t *news)
{
	struct job *job = take_job(pool, awaited);
	const struct job *outer = running;

	if (!job) {
		pthread_cond_wait(news, &pool->lock);
		return;
	}
	pthread_mutex_unlock(&pool->lock);
	running = job;
	job->run(job->context);
	running = outer;
	pthread_mutex_lock(&pool->lock);
	job->is_pending = false;
	pool->pending--;
	pthread_cond_broadcast(&pool->has_news);
}

static void *work(void *context)
{
	struct job_pool *pool = context;

	pthread_mutex_lock(&pool->lock);
	while (!pool->is_stopping)
		run_or_wait(pool, NULL, &pool->has_job);
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

/* If this fails, the jobs are left to those who wait for them. */
static void add_thread(struct job_pool *pool)
{
	struct os_thread thread;

	if (os_thread_try_start_without_signals(&thread, work, pool))
		vec_push(&pool->threads, thread);
}

void job_start(struct job *job, struct job_pool *pool, void (*run)(void *context), void *context)
{
	*job = (struct job){
		.run = run, .context = context, .pool = pool, .parent = running, .is_pending = pool
	};
	if (!pool) {
		run(context);
		return;
	}
	pthread_mutex_lock(&pool->lock);
	*pool->end = job;
	pool->end = &job->next;
	if (++pool->pending > pool->threads.count && pool->threads.count < pool->threads_max)
		add_thread(pool);
	pthread_mutex_unlock(&pool->lock);
	pthread_cond_signal(&pool->has_job);
	pthread_cond_broadcast(&pool->has_news);
}

void job_finish(struct job *job)
{
	if (job_is_done(job))
		return;
	pthread_mutex_lock(&job->pool->lock);
	while (!job_is_done(job))
		run_or_wait(job->pool, job, &job->pool->has_news);
	pthread_mutex_unlock(&job->pool->lock);
}
