/*
 * The calls in progress, and the rules for which of them an exit ends.
 *
 * - A thread is in at most one system call.
 * - A function's call is known by its stack pointer, which no other call of that function in that
 *   process can have at the same time. So recursion, exceptions and coroutines need no special
 * care.
 * - If the probes do not record the stack pointer, an exit ends the thread's latest call of its
 *   function.
 *
 * A call that can no longer end is abandoned. If too many are in progress, so is the oldest.
 */
#pragma once

#include "call_events.h"
#include "syscall_names.h"

/* What is known about a call from its entry. */
struct call {
	/* The owner sets and uses these two. */
	struct held_sample *held; /* the entry's sample */
	uint64_t program;	  /* the serial of its process, if the sample has a stack dump */

	uint32_t event;
	int32_t cpu;
	uint64_t time;

	/* Of a system call. */
	int64_t number;
	struct syscall_abi abi;
	const char *name; /* NULL if the number is unknown */
};

enum abandon_reason {
	ABANDONED_UNSEEN,    /* its exit was not recorded, as under a filter, which is no news */
	ABANDONED_NO_RETURN, /* by an exception or an exit, or as the recording ends */
	ABANDONED_LOSS,	     /* its exit may be among lost records */
	ABANDONED_TOO_DEEP,  /* the kernel skips some returns, and nothing tells which */
	ABANDON_REASONS,
};

/* Is given each call that is abandoned. It must not call this module. */
struct call_abandoner {
	void (*abandon)(void *context, const struct call *call, enum abandon_reason reason);
	void *context;
};

struct open_calls;

struct open_calls *open_calls_create(const struct call_events *events, struct machine *machine,
				     struct call_abandoner abandoner);
void open_calls_destroy(struct open_calls *calls);

/* Takes an entry. Returns its call, for the owner to set `held`, or NULL if it begins none. */
struct call *open_calls_enter(struct open_calls *calls, const struct sample *entry);

/* Takes an exit. Returns false if it ends no call that is known. */
bool open_calls_leave(struct open_calls *calls, const struct sample *exit, struct call *ended);

/* Follows forks, execs and the ends of threads. */
void open_calls_take_sideband(struct open_calls *calls, uint32_t host,
			      const struct sideband *sideband);

/* Abandons the calls of a host, or with 0 those of all. */
void open_calls_abandon(struct open_calls *calls, uint32_t host, enum abandon_reason reason);
