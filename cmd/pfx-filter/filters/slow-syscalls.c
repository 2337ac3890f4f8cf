/* Keeps the returns of slow system calls: how to hold state between samples, and to print. */
#include <perf/perf_dlfilter.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct perf_dlfilter_fns perf_dlfilter_fns;

/* The kernel's limit. The pages of unused ids are never touched. */
enum { TIDS = 1 << 22 };

struct state {
	double threshold; /* in milliseconds */
	__u64 entered[TIDS];
};

const char *filter_description(const char **long_description)
{
	*long_description =
		"--dlarg is the time in milliseconds (default 1). Record with -e 'raw_syscalls:*'.";
	return "Keep system calls slower than N ms, and print their time";
}

int start(void **data, void *ctx)
{
	struct state *state = calloc(1, sizeof(*state));
	char *end = "";
	int count;
	char **args = perf_dlfilter_fns.args(ctx, &count);

	*data = state;
	if (!state)
		return -1;
	state->threshold = count ? strtod(args[0], &end) : 1;
	if (*end)
		fprintf(stderr, "slow-syscalls: '%s' is not a number of milliseconds\n", args[0]);
	return *end ? -1 : 0;
}

int stop(void *data, void *ctx)
{
	free(data);
	return 0;
}

int filter_event(void *data, const struct perf_dlfilter_sample *sample, void *ctx)
{
	struct state *state = data;
	__u64 *entered = &state->entered[(__u32)sample->tid % TIDS];

	if (strstr(sample->event, "syscalls:sys_enter"))
		*entered = sample->time;
	if (!strstr(sample->event, "syscalls:sys_exit") || !*entered)
		return 1;
	double milliseconds = (double)(sample->time - *entered) / 1e6;

	*entered = 0;
	if (milliseconds < state->threshold)
		return 1;
	printf("%10.3f ms ", milliseconds); /* this lands just before the sample's own line */
	return 0;
}
