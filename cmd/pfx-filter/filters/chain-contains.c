/* Keeps the samples whose call chain has a given function: how to read a chain, and name it. */
#include <fnmatch.h>
#include <perf/perf_dlfilter.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

struct perf_dlfilter_fns perf_dlfilter_fns;

const char *filter_description(const char **long_description)
{
	*long_description =
		"Each --dlarg is a function's name, or a glob. Record with -g or --call-graph dwarf.";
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

/* "name" also matches the versioned symbol "name@VERSION". */
static bool matches_name(const char *glob, const char *symbol)
{
	size_t length = strlen(glob);

	return !fnmatch(glob, symbol, 0) ||
	       (!strncmp(glob, symbol, length) && symbol[length] == '@' &&
		strcmp(symbol + length, "@plt") != 0);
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
		matches |= matches_name(globs[i], place.sym);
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
