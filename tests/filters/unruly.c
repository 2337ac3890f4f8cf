/* Keeps three samples, and then does what its --dlarg says. */
#include <perf/perf_dlfilter.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct perf_dlfilter_fns perf_dlfilter_fns;

int start(void **data, void *ctx)
{
	int count;

	*data = perf_dlfilter_fns.args(ctx, &count)[0];
	return !strcmp(*data, "start");
}

static void *crash(void *unused)
{
	raise(SIGSEGV);
	return NULL;
}

static void *idle(void *unused)
{
	pause();
	return NULL;
}

int stop(void *data, void *ctx)
{
	if (!strcmp(data, "quit"))
		exit(0);
	return 0;
}

int filter_event(void *data, const struct perf_dlfilter_sample *sample, void *ctx)
{
	pthread_t thread;

	if (sample->period < 1003)
		return 0;
	if (!strcmp(data, "crash"))
		raise(SIGSEGV);
	if (!strcmp(data, "thread"))
		return pthread_create(&thread, NULL, crash, NULL) || !usleep(500000);
	if (!strcmp(data, "heap") && !pthread_create(&thread, NULL, idle, NULL)) {
		/* The C library aborts with its heap locked. */
		static void (*volatile release)(void *) = free;
		void *volatile block = malloc(5000), *volatile next = malloc(5000);

		release(block);
		release(block); /* NOLINT(clang-analyzer-unix.Malloc): on purpose */
		release(next);
	}
	if (!strcmp(data, "reopen") && sample->period == 1003)
		return !freopen("printed", "w", stdout);
	if (!strcmp(data, "close") && sample->period == 1003)
		return fclose(stdout);
	if (!strcmp(data, "abort"))
		abort();
	if (!strcmp(data, "exit"))
		exit(3);
	if (!strcmp(data, "write"))
		return write(1, "direct\n", 7) < 0;
	return !strcmp(data, "error") ? -5 : printf("<%s>", (char *)data) < 0;
}
