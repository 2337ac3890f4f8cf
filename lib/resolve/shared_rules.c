#include "resolve/shared_rules.h"

#include <stdatomic.h>

#include "machine/locate.h"

enum { FIRST_BITS = 16, LAST_BITS = 20, PROBES_MAX = 16, OFFSET_BITS = 36 };

/* A thread claims an empty slot by setting its key, and then stores the rule. */
struct slot {
	_Atomic uint64_t key;
	const struct unwind_rule *_Atomic rule;
};

struct shared_rules {
	struct slot *slots; /* as many as `bits` can number, and PROBES_MAX more */
	unsigned bits;
	char apart[64]; /* Every look-up reads those, so they share no cache line with this: */
	atomic_size_t count;
};

struct shared_rules *shared_rules_create(void)
{
	struct shared_rules *rules = xcalloc(1, sizeof(*rules));

	rules->bits = FIRST_BITS;
	shared_rules_clear(rules);
	return rules;
}

void shared_rules_destroy(struct shared_rules *rules)
{
	if (rules)
		free(rules->slots);
	free(rules);
}

bool shared_rules_are_crowded(const struct shared_rules *rules)
{
	return rules->count > 3U << (rules->bits - 2);
}

void shared_rules_clear(struct shared_rules *rules)
{
	if (shared_rules_are_crowded(rules))
		rules->bits = MIN(rules->bits + 2, LAST_BITS);
	free(rules->slots);
	rules->slots = xcalloc((1U << rules->bits) + PROBES_MAX, sizeof(*rules->slots));
	rules->count = 0;
}

/* The key of an address in the search's mapping, or 0 if its rule cannot be kept. */
static uint64_t key_of(const struct rule_search *search, uint64_t address)
{
	const struct mapping *mapping = search->mapping;
	uint64_t offset = address - mapping->start + mapping->offset;
	/* A process can run one file's code in both modes, and each mode has its own rules. */
	uint64_t code = (uint64_t)mapping->module->id << 2 | search->target->abi;

	return mapping->module->kind == MODULE_JIT || offset >> OFFSET_BITS
		       ? 0
		       : code << OFFSET_BITS | offset;
}

static inline struct slot *first_slot(const struct shared_rules *rules, uint64_t key)
{
	return rules->slots + (key * 0x9e3779b97f4a7c15 >> (64 - rules->bits));
}

/* The slot that has the key, or else an empty one for it, or else the last that it could have. */
static inline struct slot *find_slot(const struct shared_rules *rules, uint64_t key)
{
	struct slot *slot = first_slot(rules, key);

	for (int probes = 1; UNLIKELY(slot->key != key) && slot->key && probes < PROBES_MAX;
	     probes++)
		slot++;
	return slot;
}

static NEVER_INLINE const struct unwind_rule *learn(const struct rule_search *search,
						    uint64_t address, uint64_t key)
{
	const struct unwind_rule *rule = search->learn(search->context, search->mapping, address);
	struct slot *slot = find_slot(search->rules, key);
	uint64_t empty = 0;

	if (key && rule && rule != &missing_rule &&
	    atomic_compare_exchange_strong(&slot->key, &empty, key)) {
		atomic_store_explicit(&slot->rule, rule, memory_order_release);
		search->rules->count++;
	}
	return rule;
}

static inline bool holds(const struct mapping *mapping, uint64_t address)
{
	return mapping && address >= mapping->start && address < mapping->end;
}

const struct unwind_rule *rule_search_find(void *context, uint64_t address)
{
	struct rule_search *search = context;
	const struct mapping *mapping = search->mapping;

	if (UNLIKELY(!holds(mapping, address))) {
		search->mapping = holds(search->before, address) ? search->before
				  : search->process ? process_mapping(search->process, address)
						    : NULL;
		search->before = mapping;
		if (!search->mapping)
			return NULL;
	}
	uint64_t key = key_of(search, address);
	const struct slot *slot = find_slot(search->rules, key);
	const struct unwind_rule *rule = LIKELY(key && slot->key == key) ? slot->rule : NULL;

	return LIKELY(rule) ? rule : learn(search, address, key);
}

void rule_search_prefetch(const struct rule_search *search, uint64_t address)
{
	PREFETCH(first_slot(search->rules, key_of(search, address)), 0);
	__asm__ volatile(""); /* Without an effect, the compiler would drop the call. */
}
