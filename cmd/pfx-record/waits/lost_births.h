/*
 * Finds the threads whose forks were among the lost records. One that then sleeps, or that runs
 * only while the records of switches pause, would never get an account. Any other would get it
 * late.
 */
#pragma once

#include "../events/settings.h"
#include "ledger.h"

struct time_range {
	clockid_t clock;
	uint64_t from, until;
};

/*
 * These open an account for a thread if it has none, is still alive, and was born in the range.
 * The first is for a thread that a record has shown. The second looks at every recorded one, and
 * the ledger must have had all the changes in the range.
 */
void check_for_lost_birth(struct ledger *ledger, struct thread_ids thread, struct time_range range);
void find_lost_births(struct ledger *ledger, const struct settings *settings,
		      struct time_range range);
