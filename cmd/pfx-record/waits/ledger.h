/*
 * Accounts for each nanosecond of each thread's life, and reports it in samples.
 *
 * Context switches tell how long a thread was running, blocked and preempted. Stacks only decide
 * where that time is shown, so the totals are right however few stacks there are:
 *
 * - A wait has the stack that the kernel sampled at its switch, if there is one.
 * - Otherwise a blocked thread has that of a snapshot. Snapshots are taken in rounds. A wait that
 *   is shorter than the interval between two is caught by chance, so it stands for as many missed
 *   waits as fill the interval, as any profiler's sample does.
 *   Likewise, a round that finds a thread woken moves an interval from blocked to preempted.
 * - Otherwise a preempted thread has that of the clock's last sample, unless it has blocked since.
 * - What is left is reported without a stack. So is running time that the clock did not sample.
 *
 * While switches are not recorded, and from a loss of records until the next round, polling.h keeps
 * the accounts instead.
 */
#pragma once

#include "account.h"

typedef VEC(struct account) account_vec;

/*
 * `forms` has an entry for each state; that of THREAD_RUNNING has no event if there is no clock.
 * Samples are added to `out`, which outlives the ledger.
 */
struct ledger *ledger_create(const struct sample_form *forms, struct buffer *out);
void ledger_destroy(struct ledger *ledger);

/* Adds a thread whose fork was not seen. `birth` is 0 if it was there before CHANGE_START. */
void ledger_add_thread(struct ledger *ledger, struct thread_ids thread, uint64_t birth);
bool ledger_has_thread(const struct ledger *ledger, pid_t tid);
account_vec *ledger_accounts(struct ledger *ledger);

/* Changes come in the order of their times. This may take the stack out of the change. */
void ledger_apply(struct ledger *ledger, struct change *change);

/* Reports the time that is not yet reported, up to `time`, including waits that are not over. */
void ledger_report(struct ledger *ledger, uint64_t time, bool is_final);
