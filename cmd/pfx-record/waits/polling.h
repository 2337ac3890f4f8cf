/*
 * Follows a thread without the records of its switches, when those would cost too much or have
 * been lost.
 *
 * The scheduler counts how long each thread has run and has waited for a CPU, and a poll reads that
 * from /proc. The rest of the time since the last poll was blocked. If the thread had one wait in
 * that time, the wait gets all of it. If it had more, those that the two polls caught get half an
 * interval each of the time that has no stack. A wait that only one poll catches gets a whole
 * interval in all, if there is that much, so short waits are sampled by their length.
 */
#pragma once

#include "account.h"

/* Whether this kernel has the counts. */
bool polling_is_possible(void);

/*
 * Fills in the poll of a change, and its stack if the thread is in a new wait. Returns
 * SNAPSHOT_TOO_LATE if the thread is not blocked, and SNAPSHOT_NO_STACK if it has ended or /proc
 * does not show it.
 */
enum snapshot_result polling_read(const struct account *account, struct change *change);

/* Fills in the poll of CHANGE_COUNTS. Returns false where the above has SNAPSHOT_NO_STACK. */
bool polling_read_counts(struct change *change);

/* Sets the counts of an account that follows records, from CHANGE_COUNTS. */
void polling_set_counts(struct account *account, const struct change *change);

/* Leaves the time from `time` on to the next poll. The account has `counts_read_at`. */
void polling_take_over(struct account *account, uint64_t time);

/* Whether a poll finds the thread in the wait that the last one did. */
bool polling_finds_same_wait(const struct account *account, const struct thread_poll *poll);

/* Counts the time up to `time` by the last poll, for a thread that cannot wait for the next. */
void polling_settle(struct account *account, uint64_t time);

/* Applies a poll, or any change while the account has `polled_at`. It does not close accounts. */
void polling_apply(struct account *account, struct change *change);
