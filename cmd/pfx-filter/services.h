/* What the host offers a filter: the sample in perf's layout, and the functions of its table. */
#pragma once

#include "plugin.h"
#include "selection.h"

struct services {
	struct lookup *lookup;
	struct selection *selection;

	const struct sample *sample;
	struct perf_dlfilter_sample view;
	u64_vec chain, aligned; /* what the view points to */

	/* A size of 0 means that the answer has not been asked for yet. */
	struct perf_dlfilter_al ip_place, address_place;
	struct event
		attr_copy; /* since the filter is given a pointer that it could write through */
	uint8_t instruction[16];
};

/* Their `ctx` is a plugin whose `services` is set. */
extern const struct perf_dlfilter_fns service_functions;

void services_release(struct services *services);

/* Makes `view` show a sample, and the functions answer for it. */
void services_show(struct services *services, const struct sample *sample);
