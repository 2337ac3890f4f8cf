#include "selector.h"

#include "extension.h"

struct selector *selectors_add(struct selectors *selectors, uint32_t type, uint64_t config)
{
	struct selector *selector = vec_add(&selectors->list);

	selector->leader = selectors->list.count - 1;
	selector->event.attr =
		(struct perf_event_attr){ .type = type, .config = config, .exclude_guest = true };
	/* These are wanted every time that they happen. */
	if (type == PERF_TYPE_TRACEPOINT || type == PERF_TYPE_BREAKPOINT ||
	    event_is_software(&selector->event, PERF_COUNT_SW_BPF_OUTPUT))
		selector->event.attr.sample_period = 1;
	return selector;
}

void selectors_release(struct selectors *selectors)
{
	selectors->extension->release(selectors);
	vec_each(selector, &selectors->list) {
		event_release(&selector->event);
		vec_release(&selector->cpus);
		free(selector->filter);
	}
	vec_release(&selectors->list);
}

void selectors_count_groups(struct selectors *selectors)
{
	vec_each(selector, &selectors->list) {
		struct event *leader = &selectors->list.items[selector->leader].event;

		selector->event.group_size = 0;
		if (!selectors_leads(selectors, selector))
			leader->group_size = MAX(leader->group_size, 1) + 1;
	}
}

void selector_add_filter(struct selector *selector, const char *expression)
{
	AUTO_FREE char *earlier = selector->filter;

	selector->filter =
		earlier ? xasprintf("(%s) && (%s)", earlier, expression) : xstrdup(expression);
}

bool selectors_sample(const struct selectors *selectors, uint64_t sample_type)
{
	vec_each(selector, &selectors->list)
		if (event_samples(&selector->event, sample_type))
			return true;
	return false;
}

bool selectors_need_data_mappings(const struct selectors *selectors)
{
	vec_each(selector, &selectors->list)
		if (selector->event.attr.sample_stack_user && !selector->unwinding)
			return true;
	return selectors_sample(selectors, PERF_SAMPLE_ADDR);
}

bool selectors_unwind(const struct selectors *selectors)
{
	vec_each(selector, &selectors->list)
		if (selector->unwinding)
			return true;
	return false;
}

uint32_t selectors_largest_dump(const struct selectors *selectors)
{
	uint32_t largest = 0;

	vec_each(selector, &selectors->list)
		largest = MAX(largest, selector->event.attr.sample_stack_user);
	return largest;
}

struct event selector_declared_event(const struct selector *selector)
{
	struct event event = selector->event;

	if (!selector->unwinding)
		return event;
	event.attr.sample_type &=
		~(uint64_t)(PERF_SAMPLE_STACK_USER |
			    (selector->wanted_registers ? 0 : PERF_SAMPLE_REGS_USER));
	event.attr.sample_regs_user = selector->wanted_registers;
	event.attr.exclude_callchain_user = false;
	/* The size of a whole dump stays, so that readers can tell the user if it was too small. */
	if (selector->unwinding == UNWIND_LEAF)
		event.attr.sample_stack_user = 0;
	return event;
}
