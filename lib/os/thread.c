#include "os/thread.h"

#include <errno.h>
#include <signal.h>

bool os_thread_try_start(struct os_thread *thread, thread_function *run, void *context)
{
	errno = pthread_create(&thread->id, NULL, run, context);
	thread->is_running = !errno;
	return thread->is_running;
}

struct error *os_thread_start(struct os_thread *thread, thread_function *run, void *context)
{
	return os_thread_try_start(thread, run, context) ? NULL
							 : error_errno("cannot start a thread");
}

bool os_thread_try_start_without_signals(struct os_thread *thread, thread_function *run,
					 void *context)
{
	sigset_t blocked, before;

	sigfillset(&blocked);
	sigdelset(&blocked, SIGBUS);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	os_thread_try_start(thread, run, context);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return thread->is_running;
}

bool os_thread_join(struct os_thread *thread)
{
	if (!thread->is_running)
		return false;
	pthread_join(thread->id, NULL);
	thread->is_running = false;
	return true;
}
