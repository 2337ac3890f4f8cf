/*
 * The way from an address to its unwind rule, for several threads at once. The rules that any of
 * them has learned are kept by module and offset, in a table that needs no lock.
 */
#pragma once

#include "machine/machine.h"
#include "resolve/unwind/rule.h"

struct shared_rules;

struct shared_rules *shared_rules_create(void);
void shared_rules_destroy(struct shared_rules *rules);

/* Whether the table is too full to be sure of keeping more. Clearing it then also enlarges it. */
bool shared_rules_are_crowded(const struct shared_rules *rules);
/* No search may be under way. Call it also when modules have new ids, or binaries are closed. */
void shared_rules_clear(struct shared_rules *rules);

/* The look-ups of one walk. */
struct rule_search {
	struct shared_rules *rules;
	const struct unwind_target *target;
	const struct process *process; /* which does not change meanwhile; or NULL */
	/*
	 * Gives a rule that the table lacks. The result must last until the table is cleared,
	 * unless it is NULL or `missing_rule`, or is for generated code.
	 */
	const struct unwind_rule *(*learn)(void *context, const struct mapping *mapping,
					   uint64_t address);
	void *context;

	const struct mapping *mapping; /* of the last address, which the next often shares */
	const struct mapping *before;  /* the one before that */
};

/* A rule_finder, whose context is a struct rule_search. */
const struct unwind_rule *rule_search_find(void *context, uint64_t address);
/* Prepares for the look-up of an address in the search's `mapping`. */
void rule_search_prefetch(const struct rule_search *search, uint64_t address);
