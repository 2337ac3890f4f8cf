/*
 * Looks at the threads through /proc, in rounds that grow apart with the number of threads.
 *
 * Usually a round only takes snapshots of the threads that are blocked without a stack, and finds
 * the state of those in doubt. While kernel/switch_limit.h asks for it, the rounds pause the
 * records of switches and poll every thread (see polling.h). Polls would miss most of a short life,
 * so the records resume as soon as a thread is born.
 */
#pragma once

#include "../kernel/switch_limit.h"
#include "ledger.h"

/* The arguments outlive the result. */
struct rounds *rounds_create(struct ledger *ledger, struct switch_limit *limit,
			     const struct settings *settings);
void rounds_destroy(struct rounds *rounds);

/* Is shown each change that the ledger is given. */
void rounds_note(struct rounds *rounds, const struct change *change);

/* Makes a round if one is due at `time`, and adds what it finds to `changes`. */
void rounds_run(struct rounds *rounds, uint64_t time, change_vec *changes);

/* In place of a round at the end: polls the threads that have waited for one since a loss. */
void rounds_finish(const struct rounds *rounds, uint64_t end, change_vec *changes);

bool rounds_are_polling(const struct rounds *rounds);

/* How soon the next records are wanted. Any thread may ask. */
uint64_t rounds_drain_interval(const struct rounds *rounds);

/* A thread whose stack may not be read, or 0. */
pid_t rounds_refused_tid(const struct rounds *rounds);
