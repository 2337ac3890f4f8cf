#include "refusal.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "event/expression.h"
#include "event/names.h"

bool refusal_means_absent(int cause)
{
	return cause == ENOENT || cause == ENXIO || cause == ENODEV || cause == EOPNOTSUPP;
}

bool refusal_means_too_precise(const struct selector *selector, int cause)
{
	return cause == EOPNOTSUPP && selector->event.attr.precise_ip &&
	       !selector->wants_most_precise;
}

static char *explain_denial(const struct settings *settings, const struct selector *selector,
			    int cause)
{
	long long paranoia = kernel_setting("perf_event_paranoid", 0);
	const struct perf_event_attr *attr = selector ? &selector->event.attr : NULL;
	int needed = !attr						     ? 2
		     : attr->type == PERF_TYPE_TRACEPOINT		     ? -1
		     : settings_target_cpus(settings) || selector->is_uncore ? 0
		     : attr->exclude_kernel				     ? 2
									     : 1;

	/* perf_event_paranoid gives EACCES for all but tracepoints. */
	if (cause != EACCES && needed >= 0 && prctl(PR_GET_SECCOMP) == 2)
		return xstrdup(
			"a seccomp filter forbids perf_event_open, as a container's usually does: "
			"run it with --cap-add PERFMON or --security-opt seccomp=unconfined");
	if (cause == ENOSYS)
		return xstrdup("this kernel has no perf events: it needs CONFIG_PERF_EVENTS");
	if (paranoia > needed)
		return xasprintf(
			"kernel.perf_event_paranoid is %lld, and this needs %d or less: "
			"run as root or with CAP_PERFMON, or run sysctl kernel.perf_event_paranoid=%d",
			paranoia, needed, needed);
	if (attr && settings_attach(settings))
		return xstrdup(
			"the process belongs to another user, or may not be traced: run as root or with CAP_PERFMON");
	return xasprintf("%s: this needs CAP_PERFMON, or a security module forbids it",
			 strerror(cause));
}

static char *explain_invalid(const struct selector *selector, int cause)
{
	const struct perf_event_attr *attr = &selector->event.attr;
	uint64_t rate = kernel_setting("perf_event_max_sample_rate", INT64_MAX);

	if (attr->freq && attr->sample_freq > rate)
		return xasprintf(
			"%llu Hz is above the maximum rate of %lu: ask for less, or raise kernel.perf_event_max_sample_rate",
			attr->sample_freq, rate);
	/* The kernel assumes that every PMU but the software one may interrupt with an NMI. */
	if (cause == EINVAL && attr->type != PERF_TYPE_SOFTWARE &&
	    attr->clockid != CLOCK_MONOTONIC && attr->clockid != CLOCK_MONOTONIC_RAW)
		return xasprintf(
			"the clock %s is not NMI-safe, so only software events can use it: use -k monotonic or -k monotonic_raw",
			clock_name(attr->clockid));
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		return xstrdup(
			"this machine cannot record its branch stack: leave out -b, -j and --call-graph lbr");
	if (attr->type == PERF_TYPE_BREAKPOINT)
		return xstrdup(
			"the CPU cannot watch that: the length is 1, 2, 4 or 8 and divides the address, "
			"x stands alone, and on x86 r needs w");
	if (refusal_means_too_precise(selector, cause))
		return xstrdup("this machine cannot be that precise: use fewer p, or P");
	if (refusal_means_absent(cause))
		return xstrdup(
			"this machine does not have it, or cannot sample it: virtual machines often have no "
			"hardware counters; see pfx-record --list sw");
	return xasprintf(
		"%s: the PMU may be unable to sample this event, or to do so with these options",
		strerror(cause));
}

static char *explain(const struct settings *settings, const struct selector *selector, int cause)
{
	struct rlimit limit = {};

	switch (cause) {
	case EACCES:
	case EPERM:
	case ENOSYS:
		return explain_denial(settings, selector, cause);
	case EMFILE:
		getrlimit(RLIMIT_NOFILE, &limit);
		return xasprintf(
			"the limit of %lu open file descriptors is reached, as each event takes one for each "
			"CPU and thread: raise it with ulimit -n",
			limit.rlim_cur);
	case ESRCH:
		return xstrdup("no such process");
	case EOVERFLOW:
		return xasprintf(
			"call chains have at most %lld frames: raise kernel.perf_event_max_stack",
			kernel_setting("perf_event_max_stack", PERF_MAX_STACK_DEPTH));
	case ENOSPC:
		return xstrdup("the CPU has no more breakpoints: ask for fewer");
	case EBUSY:
		return xstrdup("another program has exclusive use of the PMU");
	default:
		return selector ? explain_invalid(selector, cause) : xstrdup(strerror(cause));
	}
}

struct error *explain_refusal(const struct settings *settings, const struct selector *selector,
			      int cause)
{
	AUTO_FREE char *why = explain(settings, selector, cause);

	return error_new("cannot record%s%s: %s", selector ? " " : "",
			 selector ? selector->event.name : "", why);
}

/* The kernel does not say what is wrong with a filter, but our own parser of its language can. */
struct error *explain_filter_refusal(const struct selector *selector, int cause)
{
	struct tracepoint *tracepoint = tracepoint_create(&selector->event, false, sizeof(long));
	struct expression *expression = NULL;
	struct error *error =
		tracepoint ? expression_create(selector->filter, tracepoint, &expression) : NULL;

	expression_destroy(expression);
	tracepoint_destroy(tracepoint);
	return error_context(error ?: error_usage("'%s': %s", selector->filter, strerror(cause)),
			     "the kernel refuses the filter for %s", selector->event.name);
}

struct error *explain_ring_refusal(size_t size, size_t count, int cause)
{
	return error_new("cannot map %zu ring buffers of %zu KiB: %s", count, size / KIB,
			 cause == EPERM
				 ? "they are over the limit on locked memory: use a smaller -m, "
				   "or raise kernel.perf_event_mlock_kb or ulimit -l"
				 : strerror(cause));
}
