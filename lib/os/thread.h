/* A thread that is joined only if it was started. A zeroed one is not running. */
#pragma once

#include <pthread.h>

#include "base/error.h"

struct os_thread {
	pthread_t id;
	bool is_running; /* it has been started, and not yet joined */
};

typedef void *thread_function(void *context);

MUST_CHECK struct error *os_thread_start(struct os_thread *thread, thread_function *run,
					 void *context);

/* For work that the caller can also do itself. Leaves the reason for a failure in errno. */
bool os_thread_try_start(struct os_thread *thread, thread_function *run, void *context);

/* The same for a thread that leaves all signals to others, but for the SIGBUS of a mapped file. */
bool os_thread_try_start_without_signals(struct os_thread *thread, thread_function *run,
					 void *context);

/* Waits for the thread to end. Returns false if it was not running. */
bool os_thread_join(struct os_thread *thread);
