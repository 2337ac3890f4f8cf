#include "rules.h"

#include "machine/locate.h"
#include "resolve/unwind/generated.h"
#include "resolve/unwind/table.h"

#ifdef __x86_64__
#define NATIVE_TARGET (&unwind_x86_64)
#else
#define NATIVE_TARGET (&unwind_arm64)
#endif

enum { KNOWN_MAX = 1 << 18 };

struct rules {
	const struct history *history;
	pthread_mutex_t *lock;
	struct map known;	  /* by key_of() and offset */
	struct strings generated; /* the storage of the rules for generated code */

	const struct unwind_target *target; /* of the current walk */
	const struct process *process;	    /* of that walk, or NULL */
	const struct mapping *mapping; /* of its last frame, which the next often shares; or NULL */
};

struct rules *rules_create(const struct history *history, pthread_mutex_t *lock)
{
	struct rules *rules = xcalloc(1, sizeof(*rules));

	*rules = (struct rules){ .history = history, .lock = lock };
	return rules;
}

void rules_destroy(struct rules *rules)
{
	if (rules)
		rules_forget(rules);
	free(rules);
}

void rules_forget(struct rules *rules)
{
	map_release(&rules->known);
	strings_release(&rules->generated);
}

/* A process can run one file's code in both modes, and a rule is for the registers of one. */
static uint64_t key_of(const struct rules *rules, const struct binary *binary)
{
	return (uintptr_t)binary + rules->target->abi;
}

static NEVER_INLINE const struct unwind_rule *learn_rule(struct rules *rules, struct binary *binary,
							 uint64_t offset)
{
	pthread_mutex_lock(rules->lock);
	struct unwind_table *table =
		binary_has_changed(binary) ? NULL : binary_unwind_table(binary);
	const struct unwind_rule *rule =
		table ? unwind_table_rule(table, rules->target, offset) : &missing_rule;

	pthread_mutex_unlock(rules->lock);
	if (rules->known.count >= KNOWN_MAX)
		map_clear(&rules->known);
	map_put_pointer(&rules->known, key_of(rules, binary), offset, rule);
	return rule;
}

static const struct unwind_rule *find_rule(void *context, uint64_t address)
{
	struct rules *rules = context;
	const struct mapping *mapping = rules->mapping;

	if (!mapping || address < mapping->start || address >= mapping->end)
		mapping = rules->mapping =
			rules->process ? process_mapping(rules->process, address) : NULL;
	if (!mapping)
		return NULL;
	if (mapping->module->kind == MODULE_JIT)
		return generated_rule(&rules->generated, rules->target,
				      code_names_find(&rules->process->code.names, address,
						      NEVER_KNOWN - 1, NULL),
				      address);
	struct binary *binary = history_binary(rules->history, mapping->module);
	uint64_t offset = address - mapping->start + mapping->offset;

	if (!binary)
		return &missing_rule;
	return map_get_pointer(&rules->known, key_of(rules, binary), offset)
		       ?: learn_rule(rules, binary, offset);
}

bool rules_has_code_at(const struct rules *rules, uint64_t address)
{
	const struct mapping *mapping = rules->mapping;

	/* A mapping that a lost record may have replaced counts too, unlike in find_rule(). */
	return (mapping && address >= mapping->start && address < mapping->end) ||
	       (rules->process && space_find(&rules->process->space, address));
}

struct stack_walk rules_begin_walk(struct rules *rules, pid_t pid, uint64_t time, uint64_t abi)
{
	rules->target = unwind_target_for_abi(NATIVE_TARGET, abi);
	rules->process = history_process(rules->history, pid, time);
	rules->mapping = NULL;
	return (struct stack_walk){ .target = rules->target,
				    .find_rule = find_rule,
				    .context = rules };
}
