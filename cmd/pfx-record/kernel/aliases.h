/*
 * Makes a counter that was reopened after CPU hot-plug look like the one that it replaces.
 *
 * A stream declares its ids at the start, and its counts never go down. A reopened counter has a
 * new id and counts from zero, so its records are rewritten. Two threads may use this at once.
 */
#pragma once

#include "recording.h"

struct aliases *aliases_create(const struct recording *recording);
void aliases_destroy(struct aliases *aliases);

/* Call this before the counter is enabled. `count_before` is the total of its predecessors. */
void aliases_add(struct aliases *aliases, uint64_t id, uint64_t declared_id, uint64_t count_before);

/* Changes the records in place. It costs nothing until an alias is added. */
void aliases_apply(struct aliases *aliases, struct buffer *records);
