/*
 * One thread's way from an address to its unwind rule. The binaries and their tables are shared and
 * need a lock, which is taken only for a rule that no thread has been given yet.
 */
#pragma once

#include <pthread.h>

#include "history.h"
#include "resolve/shared_rules.h"
#include "resolve/unwind/walk.h"

struct rules;

/* Threads that share a history must share `shared` and `lock`. All three outlive the result. */
struct rules *rules_create(const struct history *history, struct shared_rules *shared,
			   pthread_mutex_t *lock);
void rules_destroy(struct rules *rules);

/* Call it when binaries have been closed. */
void rules_forget(struct rules *rules);

/* A walk that lacks only its registers and stack, through a process as it was at a time. */
struct stack_walk rules_begin_walk(struct rules *rules, pid_t pid, uint64_t time, uint64_t abi);

/* Whether the process of the last walk that was begun has code mapped at an address. */
bool rules_has_code_at(const struct rules *rules, uint64_t address);
