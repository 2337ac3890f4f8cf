/* Keeps three samples, and then does what its --dlarg says. */
#include <perf/perf_dlfilter.h>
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

int filter_event(void *data, const struct perf_dlfilter_sample *sample, void *ctx)
{
	if (sample->period < 1003)
		return 0;
	if (!strcmp(data, "crash"))
		raise(SIGSEGV);
	if (!strcmp(data, "abort"))
		abort();
	if (!strcmp(data, "exit"))
		exit(3);
	if (!strcmp(data, "write"))
		return write(1, "direct\n", 7) < 0;
	return !strcmp(data, "error") ? -5 : printf("<%s>", (char *)data) < 0;
}
