#include "fallback.h"

#include "event/registers.h"
#include "refusal.h"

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
	selector->wants_most_precise = false;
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

/* What an event can do without, in the order in which it is offered: the newest features first. */
enum concession {
	NO_INHERITED_READ, /* Linux 6.12 */
	NO_VECTOR_LENGTH,  /* Linux 6.1, and even there only for the events of a hardware PMU */
	NO_LOST_COUNT,	   /* Linux 6.0 */
	NO_THREADS_ONLY,   /* Linux 5.13. Children's mappings are then recorded too. */
	NO_BUILD_ID,	   /* Linux 5.12. The recorder then reads the ids from the files. */
	NO_WEIGHT_STRUCT,  /* Linux 5.12 */
	NO_BRANCH_INDEX,   /* Linux 5.7 */
	NO_KSYMBOL,	   /* Linux 5.1 */
	INCLUDE_GUESTS,	   /* AMD's IBS and most uncore PMUs cannot exclude anything. */
	EXCLUDE_GUESTS,	   /* Apple's PMU cannot count in guests. */
	NO_CORE_TYPE, /* Before Linux 6.6, arm64 picks a generic event's PMU by its CPU alone. */
	CONCESSION_COUNT,
};

struct negotiation {
	struct selector *selector;
	const struct selector *leader;
	const struct event_target *target;
	struct perf_event_attr wanted;
};

/* Whether a concession changes the event, and might be the answer to this errno. */
static bool may_help(const struct negotiation *negotiation, enum concession concession, int cause)
{
	const struct selector *selector = negotiation->selector, *leader = negotiation->leader;
	const struct perf_event_attr *attr = &negotiation->wanted;

	if (concession == NO_VECTOR_LENGTH)
		return (attr->sample_regs_user & REGISTER_MASK_VG) &&
		       (cause == EINVAL || cause == EOPNOTSUPP);
	if (cause != (concession == NO_CORE_TYPE     ? ENOENT
		      : concession == EXCLUDE_GUESTS ? EOPNOTSUPP
						     : EINVAL))
		return false;
	switch (concession) {
	case NO_INHERITED_READ:
		return attr->inherit && (attr->sample_type & PERF_SAMPLE_READ);
	case NO_LOST_COUNT: /* If the leader has it, the kernel knows it. */
		return (attr->read_format & PERF_FORMAT_LOST) &&
		       (leader == selector || !(leader->event.attr.read_format & PERF_FORMAT_LOST));
	case NO_THREADS_ONLY:
		return attr_flag(attr, ATTR_INHERIT_THREAD);
	case NO_BUILD_ID:
		return attr_flag(attr, ATTR_BUILD_ID);
	case NO_WEIGHT_STRUCT:
		return attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT;
	case NO_BRANCH_INDEX:
		return attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX;
	case NO_KSYMBOL:
		return attr->ksymbol;
	case INCLUDE_GUESTS:
		return attr->exclude_guest && !selector->has_guest_modifier;
	case EXCLUDE_GUESTS:
		return !attr->exclude_guest && !selector->has_guest_modifier;
	default:
		return selector->core_type &&
		       attr->config >> PERF_PMU_TYPE_SHIFT == selector->core_type &&
		       (attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE);
	}
}

/* Opens the event with a set of concessions, which has one bit for each. */
static int attempt(const struct negotiation *negotiation, unsigned concessions)
{
	struct perf_event_attr *attr = &negotiation->selector->event.attr;

	*attr = negotiation->wanted;
	if (concessions & 1 << NO_INHERITED_READ)
		attr->inherit = false;
	if (concessions & 1 << NO_VECTOR_LENGTH)
		attr->sample_regs_user &= ~REGISTER_MASK_VG;
	if (concessions & 1 << NO_LOST_COUNT)
		attr->read_format &= ~PERF_FORMAT_LOST;
	if (concessions & 1 << NO_THREADS_ONLY)
		attr_set_flag(attr, ATTR_INHERIT_THREAD, false);
	if (concessions & 1 << NO_BUILD_ID)
		attr_set_flag(attr, ATTR_BUILD_ID, false);
	if (concessions & 1 << NO_WEIGHT_STRUCT)
		attr->sample_type ^= PERF_SAMPLE_WEIGHT_STRUCT | PERF_SAMPLE_WEIGHT;
	if (concessions & 1 << NO_BRANCH_INDEX)
		attr->branch_sample_type &= ~PERF_SAMPLE_BRANCH_HW_INDEX;
	if (concessions & 1 << NO_KSYMBOL)
		attr->ksymbol = false;
	if (concessions & (1 << INCLUDE_GUESTS | 1 << EXCLUDE_GUESTS))
		attr->exclude_guest = !attr->exclude_guest;
	if (concessions & 1 << NO_CORE_TYPE)
		attr->config &= PERF_HW_EVENT_MASK;
	return open_on_target(attr, negotiation->target);
}

/* `fd` was opened with `made`. Takes back each of `doubtful` that the kernel does not insist on. */
static int take_back(const struct negotiation *negotiation, int fd, unsigned made,
		     unsigned doubtful)
{
	for (; doubtful && fd >= 0; doubtful &= doubtful - 1) {
		unsigned fewer = made & ~(doubtful & -doubtful);
		AUTO_CLOSE int previous = fd;

		/* Hardware may have no room for two. A tracepoint's last close takes 50 ms. */
		if (negotiation->wanted.type != PERF_TYPE_TRACEPOINT)
			close(take_descriptor(&previous));
		fd = attempt(negotiation, fewer);
		if (fd >= 0)
			made = fewer;
		else
			fd = attempt(negotiation, made);
	}
	return fd;
}

/* Adds one concession after another until the event opens. Only the last is known to be needed. */
static int open_with_concessions(const struct negotiation *negotiation)
{
	unsigned made = 0, last = 0;
	int fd;

	while ((fd = attempt(negotiation, made)) < 0) {
		enum concession next = 0;

		while (next < CONCESSION_COUNT &&
		       ((made & 1 << next) || !may_help(negotiation, next, -fd)))
			next++;
		if (next == CONCESSION_COUNT)
			return fd;
		last = 1 << next;
		made |= last;
	}
	return take_back(negotiation, fd, made, made & ~last);
}

/* With :P, precision is worth more than any concession. A failure leaves the event unchanged. */
static int negotiate(struct selector *selector, const struct selector *leader,
		     const struct event_target *target)
{
	const struct perf_event_attr original = selector->event.attr;
	struct negotiation negotiation = {
		.selector = selector, .leader = leader, .target = target, .wanted = original
	};
	int fd;

	while ((fd = open_with_concessions(&negotiation)) < 0 && selector->wants_most_precise &&
	       negotiation.wanted.precise_ip && (fd == -EINVAL || refusal_means_absent(-fd)))
		negotiation.wanted.precise_ip--;
	if (fd < 0)
		selector->event.attr = original;
	return fd;
}

/* Changes what is sampled, where no concession was enough. False if nothing is left to try. */
static bool fall_back(struct fallbacks *fallbacks, struct selector *selector, int cause)
{
	if (cause == EACCES)
		return fall_back_to_user(fallbacks, selector) ||
		       shed_kernel_chain(&selector->event);
	return refusal_means_absent(cause) && !refusal_means_too_precise(selector, cause) &&
	       fall_back_to_clock(fallbacks, selector);
}

int fallbacks_open(struct fallbacks *fallbacks, struct selector *selector,
		   const struct selector *leader, const struct event_target *target)
{
	bool was_inherited = selector->event.attr.inherit;
	int fd;

	do
		fd = negotiate(selector, leader, target);
	while (fd < 0 && fall_back(fallbacks, selector, -fd));
	if (was_inherited && !selector->event.attr.inherit &&
	    !fallbacks->has_announced_no_inherit) {
		report_notice(
			fallbacks->report,
			"%s leaves out new threads and children, because :S follows them only from Linux 6.12 on: "
			"use -a, or attach with -p once they have started",
			selector->event.name);
		fallbacks->has_announced_no_inherit = true;
	}
	return fd;
}
