/*
 * Finds the threads whose forks were among the lost records. One that then sleeps, or that runs
 * only while the records of switches pause, would never get an account.
 */
#pragma once

#include "../events/settings.h"
#include "ledger.h"

/*
 * Opens an account for each recorded thread that was born between two times and has none. The
 * ledger must have had all the changes up to the second.
 */
void find_lost_births(struct ledger *ledger, const struct settings *settings, uint64_t from,
		      uint64_t until);
