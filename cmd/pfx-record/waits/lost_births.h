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

/* Opens an account for a thread if it has none, is still alive, and was born in the range. */
void add_if_born_within(struct ledger *ledger, struct thread_ids thread, struct time_range range);

/* The same for each recorded thread. The ledger must have had all the changes in the range. */
void find_lost_births(struct ledger *ledger, const struct settings *settings,
		      struct time_range range);
