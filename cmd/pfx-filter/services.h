/* What the host offers a filter: the sample in perf's layout, and the functions of its table. */
#pragma once

#include "machine/id_table.h"
#include "plugin.h"
#include "select/selection.h"

/* The fields are public because the filter stage uses some of them for every sample. */
struct services {
	const struct catalog *catalog;
	struct report *report;
	struct lookup *lookup;
	struct selection *selection; /* NULL if there is none */

	bool is_in_hook; /* the functions answer only then */
	const struct sample *sample;
	struct perf_dlfilter_sample view;
	bool shows_no_parts;
	u64_vec chain, aligned; /* what the view points to */

	ID_TABLE(struct perf_dlfilter_al) ip_places; /* by location */
	struct perf_dlfilter_al *ip_place;	     /* NULL until it is asked for */
	struct perf_dlfilter_al address_place;	     /* its size is 0 until then */
	struct event attr_copy;			     /* since a filter could write to it */
	uint8_t instruction[16];
	bool has_told_of_zydis; /* in a build without it */
};

/* Their `ctx` is a plugin whose `services` is set. */
extern const struct perf_dlfilter_fns service_functions;

void services_release(struct services *services);

/* Makes `view` show a sample, and the functions answer for it. */
void services_show(struct services *services, const struct sample *sample);
