/* The order of a report's rows, which is the same for a person and in a table. */
#pragma once

#include "../summaries/summary.h"

/*
 * The rows by event, and within each the heaviest first or, with a baseline, the largest change.
 * Self weight counts before total weight, except among callers and callees.
 */
const row_list *rank_rows(const struct summary *summary);

/* How far apart two weights are. */
static inline uint64_t weight_distance(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

/* Whether the rows are ranked by their total weight. */
static inline bool ranks_by_total(const struct summary *summary)
{
	return summary->printer->options->summary.rows.relation != ROWS_ALL;
}
