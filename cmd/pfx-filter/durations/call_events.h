/*
 * Which events are entries and exits, and which of them belong together. An entry that has an exit
 * is replaced in the catalog by the event of its calls, which keeps its id.
 */
#pragma once

#include "base/report.h"
#include "call_format.h"
#include "stage/stage.h"

enum call_role {
	ROLE_NONE, /* also that of an entry or an exit without the other */
	ROLE_ENTRY,
	ROLE_EXIT,
	ROLE_CALL, /* an earlier stage has paired it */
};

enum call_kind { CALL_SYSCALL, CALL_USER_FUNCTION, CALL_KERNEL_FUNCTION };

struct call_event {
	enum call_role role;
	enum call_kind kind;
	uint32_t host;

	/* Ids of the function's name, and of that with its binary. The second is 0 if unknown. */
	uint32_t function, place;
	const char *syscall; /* the kernel's name; NULL for raw_syscalls, which has them all */

	/* Each of these is NULL if the event lacks it. pfx-events(7) describes the last three. */
	const struct trace_field *number; /* of the system call */
	const struct trace_field *stack_pointer, *goroutine, *stack_top;
	unsigned popped; /* how far the return has moved the stack pointer */

	struct call_format *format; /* of an entry */
	field_list results;	    /* of an exit: the fields that a call takes from it */
	uint32_t entry;		    /* of an exit: the id of one of its entries */
};

/* Whether an exit can end a call that an entry began. System calls must also agree in number. */
static inline bool call_events_match(const struct call_event *entry, const struct call_event *exit)
{
	return entry->host == exit->host && entry->kind == exit->kind &&
	       entry->function == exit->function &&
	       (!entry->place || !exit->place || entry->place == exit->place);
}

struct call_events;

struct call_events *call_events_create(struct catalog *catalog, struct report *report);
void call_events_destroy(struct call_events *events);

/* Takes an ITEM_EVENT, which is to be kept from later stages: its other half may yet come. */
void call_events_take(struct call_events *events, uint32_t id);

/* Pairs the events that have been taken since the last call, and passes on all but the exits. */
MUST_CHECK struct error *call_events_settle(struct call_events *events, struct stage next);

/* Whether any event gives calls. */
bool call_events_have_calls(const struct call_events *events);

/* The result lasts until the next event is taken. */
const struct call_event *call_events_get(const struct call_events *events, uint32_t id);
