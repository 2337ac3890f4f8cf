#include "refusal.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "event/expression.h"

static bool is_absent(int cause)
{
	return cause == ENOENT || cause == ENXIO || cause == ENODEV || cause == EOPNOTSUPP;
}

static bool fall_back_to_clock(struct fallbacks *fallbacks, struct selector *selector)
{
	struct event *event = &selector->event;
	bool is_cpu = settings_target_cpus(fallbacks->settings);
	const char *clock = is_cpu ? "cpu-clock" : "task-clock";

	if (event->attr.type != PERF_TYPE_HARDWARE ||
	    (uint32_t)event->attr.config != PERF_COUNT_HW_CPU_CYCLES ||
	    event_samples(event, PERF_SAMPLE_BRANCH_STACK))
		return false;
	if (!fallbacks->has_announced_clock)
		report_notice(fallbacks->report,
			      "this machine cannot sample cycles: using the software clock %s",
			      clock);
	fallbacks->has_announced_clock = true;
	event->attr.type = PERF_TYPE_SOFTWARE;
	event->attr.config = is_cpu ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_TASK_CLOCK;
	event->attr.precise_ip = 0;
	if (!selector->is_renamed) {
		free(event->name);
		event->name = xasprintf("%s%s", clock,
					event->attr.exclude_kernel ? ":u"
					: event->attr.exclude_user ? ":k"
								   : "");
	}
	return true;
}

static bool fall_back_to_user(struct fallbacks *fallbacks, struct selector *selector)
{
	struct event *event = &selector->event;
	long long paranoia = kernel_setting("perf_event_paranoid", 0);

	/* A tracepoint fires in the kernel, so it would record nothing. */
	if (event->attr.exclude_kernel || event->attr.exclude_user || paranoia < 2 ||
	    settings_target_cpus(fallbacks->settings) ||
	    (event->attr.type == PERF_TYPE_TRACEPOINT && !selector->probe))
		return false;
	if (!fallbacks->has_announced_user_only)
		report_notice(
			fallbacks->report,
			"recording user space only: the kernel needs root, or kernel.perf_event_paranoid=1 and not %lld",
			paranoia);
	fallbacks->has_announced_user_only = true;
	event->attr.exclude_kernel = event->attr.exclude_hv = true;
	if (!selector->is_renamed) {
		AUTO_FREE char *name = event->name;

		event->name = xasprintf("%s%su", name, strpbrk(name, ":/") ? "" : ":");
	}
	return true;
}

/* Newer kernels need the privilege for this even where the kernel's own samples are excluded. */
static bool shed_kernel_chain(struct event *event)
{
	if (!event_samples(event, PERF_SAMPLE_CALLCHAIN) || !event->attr.exclude_kernel ||
	    event->attr.exclude_callchain_kernel)
		return false;
	event->attr.exclude_callchain_kernel = true;
	return true;
}

/* Gives up the newest of the features that nobody asked for, and that an older kernel lacks. */
static bool shed_feature(struct selector *selector, const struct selector *leader)
{
	struct perf_event_attr *attr = &selector->event.attr;
	bool leader_counts_losses =
		leader != selector && (leader->event.attr.read_format & PERF_FORMAT_LOST);

	if ((attr->read_format & PERF_FORMAT_LOST) && !leader_counts_losses) /* Linux 6.0 */
		attr->read_format &= ~PERF_FORMAT_LOST;
	else if (attr_flag(
			 attr,
			 ATTR_BUILD_ID)) /* 5.12; the recorder then reads the ids from the files */
		attr_set_flag(attr, ATTR_BUILD_ID, false);
	else if (attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT) /* 5.12 */
		attr->sample_type ^= PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_WEIGHT;
	else if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX) /* 5.7 */
		attr->branch_sample_type &= ~PERF_SAMPLE_BRANCH_HW_INDEX;
	else if (attr->ksymbol) /* 5.1 */
		attr->ksymbol = false;
	else if (attr->exclude_guest && !selector->has_guest_modifier)
		attr->exclude_guest = false; /* which some PMUs cannot do */
	else
		return false;
	return true;
}

/* Before Linux 6.6, arm64 takes no PMU in a generic event. The CPU then chooses it. */
static bool shed_core_type(struct selector *selector)
{
	struct perf_event_attr *attr = &selector->event.attr;

	if (!selector->core_type || attr->config >> PERF_PMU_TYPE_SHIFT != selector->core_type ||
	    (attr->type != PERF_TYPE_HARDWARE && attr->type != PERF_TYPE_HW_CACHE))
		return false;
	attr->config &= PERF_HW_EVENT_MASK;
	return true;
}

bool fall_back(struct fallbacks *fallbacks, struct selector *selector,
	       const struct selector *leader, int cause)
{
	struct perf_event_attr *attr = &selector->event.attr;

	if (cause == EACCES)
		return fall_back_to_user(fallbacks, selector) ||
		       shed_kernel_chain(&selector->event);
	if (!is_absent(cause) && cause != EINVAL)
		return false;
	if (selector->wants_most_precise && attr->precise_ip) {
		attr->precise_ip--;
		return true;
	}
	if (cause == EINVAL ? shed_feature(selector, leader) : shed_core_type(selector)) {
		if (selector->wants_most_precise) /* which was not what it objected to */
			attr->precise_ip = MOST_PRECISE;
		return true;
	}
	bool is_too_precise = cause == EOPNOTSUPP && attr->precise_ip;

	return is_absent(cause) && !is_too_precise && fall_back_to_clock(fallbacks, selector);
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

static char *explain_invalid(const struct perf_event_attr *attr, int cause)
{
	uint64_t rate = kernel_setting("perf_event_max_sample_rate", INT64_MAX);

	if (attr->freq && attr->sample_freq > rate)
		return xasprintf(
			"%llu Hz is above the maximum rate of %lu: ask for less, or raise kernel.perf_event_max_sample_rate",
			attr->sample_freq, rate);
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		return xstrdup(
			"this machine cannot record its branch stack: do without -b, -j and lbr");
	if (attr->type == PERF_TYPE_BREAKPOINT)
		return xstrdup(
			"the CPU cannot watch that: the length is 1, 2, 4 or 8 and divides the address, "
			"x stands alone, and on x86 r needs w");
	if (attr->precise_ip && cause == EOPNOTSUPP)
		return xstrdup("this machine cannot be that precise: use fewer p, or P");
	if (is_absent(cause))
		return xstrdup(
			"this machine does not have it, or cannot sample it: virtual machines often have no "
			"hardware counters; see pfx-record --list sw");
	return xasprintf("%s: it may only be counted and not sampled, or not with these options",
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
		return xstrdup("another program has its counters to itself");
	default:
		return selector ? explain_invalid(&selector->event.attr, cause)
				: xstrdup(strerror(cause));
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
