#include "ranking.h"

/* Without a baseline its weights are 0, so the change is the weight itself. */
static int compare_rows(const void *a, const void *b, void *is_by_total)
{
	const struct row *x = a, *y = b;
	int by_self = COMPARE(weight_distance(y->sums.self, y->baseline.self),
			      weight_distance(x->sums.self, x->baseline.self));
	int by_total = COMPARE(weight_distance(y->sums.total, y->baseline.total),
			       weight_distance(x->sums.total, x->baseline.total));
	const int orders[] = {
		COMPARE(x->event, y->event),
		*(const bool *)is_by_total ? by_total : by_self,
		by_self,
		by_total,
		COMPARE(y->sums.self, x->sums.self),
		COMPARE(y->sums.total, x->sums.total),
		COMPARE(x->key, y->key),
	};

	for (size_t i = 0; i < COUNT_OF(orders); i++)
		if (orders[i])
			return orders[i];
	return COMPARE(x->frame, y->frame);
}

static bool has_samples(const struct profile *profile)
{
	for (uint32_t id = 1; id <= profile_event_count(profile); id++)
		if (profile_event(profile, id)->sums[SUM_SAMPLES])
			return true;
	return false;
}

const row_list *rank_rows(const struct summary *summary)
{
	const struct summary_options *options = &summary->printer->options->summary;
	row_list *rows = profile_rows(summary->profile);
	bool is_by_total = ranks_by_total(summary);

	if (rows->count)
		qsort_r(rows->items, rows->count, sizeof(*rows->items), compare_rows, &is_by_total);
	else if (options->rows.focus.count && !options->span && has_samples(summary->profile))
		report_notice(&summary->printer->tool->report,
			      "no call chain has a %s of '%s': check the name, and record with -g "
			      "or --call-graph dwarf",
			      options->rows.relation == ROWS_CALLERS ? "caller" : "callee",
			      options->rows.focus.items[0]);
	return rows;
}
