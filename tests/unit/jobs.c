/* lib/os/jobs, with jobs that wait for one another. */
#include "os/jobs.h"

#include <sched.h>
#include <unistd.h>

#include "check.h"

/* As in pfx-symbolize, where a binary is closed while its sections are still being inflated. */
struct binary {
	struct job_pool *pool;
	struct job loading, inflating, closing;
	const atomic_bool *may_load;
	bool is_inflated, is_closed;
};

static void inflate(void *context)
{
	struct binary *binary = context;

	binary->is_inflated = true;
}

static void load(void *context)
{
	struct binary *binary = context;

	while (!*binary->may_load)
		sched_yield();
	job_start(&binary->inflating, binary->pool, inflate, binary);
	job_finish(&binary->inflating);
}

static void close_binary(void *context)
{
	struct binary *binary = context;

	job_finish(&binary->loading);
	CHECK(binary->is_inflated);
	binary->is_closed = true;
}

static void a_job_may_wait_for_an_earlier_one(void)
{
	enum { COUNT = 200 };
	struct job_pool *pool = job_pool_create();
	struct binary binaries[COUNT];
	atomic_bool may_load = !pool; /* Otherwise all the jobs are started first. */

	for (size_t i = 0; i < COUNT; i++) {
		binaries[i] = (struct binary){ .pool = pool, .may_load = &may_load };
		job_start(&binaries[i].loading, pool, load, &binaries[i]);
	}
	for (size_t i = 0; i < COUNT; i++)
		job_start(&binaries[i].closing, pool, close_binary, &binaries[i]);
	may_load = true;
	for (size_t i = 0; i < COUNT; i++) {
		job_finish(&binaries[i].closing);
		CHECK(binaries[i].is_closed);
	}
	job_pool_destroy(pool);
}

int main(void)
{
	alarm(60); /* A deadlock ends the test. */
	a_job_may_wait_for_an_earlier_one();
	return 0;
}
