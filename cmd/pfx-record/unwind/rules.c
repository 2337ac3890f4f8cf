#include "rules.h"

#include "resolve/unwind/generated.h"
#include "resolve/unwind/table.h"

#ifdef __x86_64__
#define NATIVE_TARGET (&unwind_x86_64)
#else
#define NATIVE_TARGET (&unwind_arm64)
#endif

struct rules {
	const struct history *history;
	pthread_mutex_t *lock;
	struct strings generated;  /* the storage of the rules for generated code */
	struct rule_search search; /* of the current walk */
};

static const struct unwind_rule *learn_rule(void *context, const struct mapping *mapping,
					    uint64_t address)
{
	struct rules *rules = context;
	const struct rule_search *search = &rules->search;

	if (mapping->module->kind == MODULE_JIT)
		return generated_rule(&rules->generated, search->target,
				      code_names_find(&search->process->code.names, address,
						      NEVER_KNOWN - 1, NULL),
				      address);
	struct binary *binary = history_binary(rules->history, mapping->module);

	if (!binary)
		return &missing_rule;
	pthread_mutex_lock(rules->lock);
	struct unwind_table *table =
		binary_has_changed(binary) ? NULL : binary_unwind_table(binary);
	const struct unwind_rule *rule =
		table ? unwind_table_rule(table, search->target,
					  address - mapping->start + mapping->offset)
		      : &missing_rule;

	pthread_mutex_unlock(rules->lock);
	return rule;
}

struct rules *rules_create(const struct history *history, struct shared_rules *shared,
			   pthread_mutex_t *lock)
{
	struct rules *rules = xcalloc(1, sizeof(*rules));

	*rules = (struct rules){ .history = history,
				 .lock = lock,
				 .search = {
					 .rules = shared, .learn = learn_rule, .context = rules } };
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
	strings_release(&rules->generated);
}

bool rules_has_code_at(const struct rules *rules, uint64_t address)
{
	const struct mapping *mapping = rules->search.mapping;
	const struct process *process = rules->search.process;

	/* A mapping that a lost record may have replaced counts too, unlike in a search. */
	return (mapping && address >= mapping->start && address < mapping->end) ||
	       (process && space_find(&process->space, address));
}

struct stack_walk rules_begin_walk(struct rules *rules, pid_t pid, uint64_t time, uint64_t abi)
{
	rules->search.target = unwind_target_for_abi(NATIVE_TARGET, abi);
	rules->search.process = history_process(rules->history, pid, time);
	rules->search.mapping = rules->search.before = NULL;
	return (struct stack_walk){ .target = rules->search.target,
				    .find_rule = rule_search_find,
				    .context = &rules->search };
}
