/* Keeps the samples whose call chain has a given function: how to read a chain, and name it. */
#include <fnmatch.h>
#include <perf/perf_dlfilter.h>
#include <stdbool.h>
#include <stdio.h>

struct perf_dlfilter_fns perf_dlfilter_fns;

const char *filter_description(const char **long_description)
{
	*long_description = "Each --dlarg is a function's name, or a glob. Record with -g.";
	return "Keep samples whose call chain contains a function";
}

int start(void **data, void *ctx)
{
	int count;

	perf_dlfilter_fns.args(ctx, &count);
	if (!count)
		fputs("chain-contains: name a function with --dlarg\n", stderr);
	return count ? 0 : -1;
}

static bool is_wanted(void *ctx, __u64 address)
{
	struct perf_dlfilter_al place = { .size = sizeof(place) };
	bool matches = false;
	int count;
	char **globs = perf_dlfilter_fns.args(ctx, &count);

	if (perf_dlfilter_fns.resolve_address(ctx, address, &place))
		return false;
	for (int i = 0; i < count && place.sym; i++)
		matches |= !fnmatch(globs[i], place.sym, 0);
	if (perf_dlfilter_fns.al_cleanup)
		perf_dlfilter_fns.al_cleanup(ctx, &place);
	return matches;
}

int filter_event(void *data, const struct perf_dlfilter_sample *sample, void *ctx)
{
	for (__u64 i = 0; i < sample->raw_callchain_nr; i++)
		if (sample->raw_callchain[i] < PERF_CONTEXT_MAX &&
		    is_wanted(ctx, sample->raw_callchain[i]))
			return 0;
	return !is_wanted(ctx, sample->ip);
}
