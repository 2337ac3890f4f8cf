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
