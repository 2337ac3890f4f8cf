#include "vendor.h"

#include "pmu.h"

/* pfmlib_perf_event.h would bring its own copy of the kernel's structures. */
#define __PERFMON_PERF_EVENT_H__
#include <perfmon/pfmlib_perf_event.h>

bool vendor_add_event(struct selectors *selectors, const char *name, const char **why)
{
	/* libpfm returns only as much as this size covers, and 0 would leave out config2. */
	struct event encoded = { .attr.size = PERF_ATTR_SIZE_VER1 };
	pfm_perf_encode_arg_t result = { .attr = &encoded.attr, .size = sizeof(result) };

	if (!*name || pfm_initialize() != PFM_SUCCESS)
		return false;
	int status =
		pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &result);

	if (status != PFM_SUCCESS) {
		if (status != PFM_ERR_NOTFOUND && status != PFM_ERR_INVAL)
			*why = pfm_strerror(status);
		return false;
	}
	struct perf_event_attr *attr =
		&pmu_add_numbered_event(selectors, encoded.attr.type, encoded.attr.config)
			 ->event.attr;

	attr->config1 = encoded.attr.config1;
	attr->config2 = encoded.attr.config2;
	attr->exclude_user = encoded.attr.exclude_user;
	attr->exclude_kernel = encoded.attr.exclude_kernel;
	return true;
}

static void visit_event(const pfm_pmu_info_t *pmu, int index, event_visitor *visit, void *context)
{
	pfm_event_info_t event = { .size = sizeof(event) };
	bool has_masks = false;

	if (pfm_get_event_info(index, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS)
		return;
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };

		if (pfm_get_event_attr_info(index, i, PFM_OS_PERF_EVENT, &mask) != PFM_SUCCESS ||
		    mask.type != PFM_ATTR_UMASK)
			continue;
		AUTO_FREE char *name = xasprintf("%s::%s:%s", pmu->name, event.name, mask.name);

		visit(context, name, mask.desc);
		has_masks = true;
	}
	AUTO_FREE char *name = xasprintf("%s::%s", pmu->name, event.name);

	if (!has_masks)
		visit(context, name, event.desc);
}

void vendor_visit_events(event_visitor *visit, void *context)
{
	if (pfm_initialize() != PFM_SUCCESS)
		return;
	for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
		pfm_pmu_info_t pmu = { .size = sizeof(pmu) };

		if (pfm_get_pmu_info(id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
		    pmu.type == PFM_PMU_TYPE_OS_GENERIC)
			continue;
		for (int index = pmu.first_event; index != -1; index = pfm_get_event_next(index))
			visit_event(&pmu, index, visit, context);
	}
}
