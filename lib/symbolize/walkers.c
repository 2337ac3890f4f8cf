#include "symbolize/walkers.h"

#include "machine/locate.h"
#include "resolve/shared_rules.h"
#include "resolve/unwind/table.h"
#include "stage/item_queue.h"

enum {
	/* Together the batches span less of a file than io/pager.h keeps in place. */
	BATCHES = 8,
	BATCH_BYTES = 3 * MIB, /* of items and dumps */
	BATCH_STACKS = 128,
	WORTH_A_JOB = 8, /* stacks */
	LANES = 16,
};

struct held_stack {
	size_t item;		   /* the index of its sample in the batch */
	struct process process;	   /* a snapshot */
	struct rule_search search; /* which starts at the mapping of the sampled code */
	struct stack_walk walk;
	size_t frames_max;

	bool is_walked; /* if so, its frames are these of the batch's `addresses`: */
	size_t first, end;
};

/* For the rules that jobs learn. The fewer of these are used, the more of them is in the cache. */
struct rule_storage {
	struct strings rules;
	atomic_bool is_taken; /* by a job */
};

/*
 * Each step of a walk needs a piece of the dump and then a rule, and neither is likely to be in the
 * cache. So a job has several walks under way, and steps through the others while those are
 * fetched.
 */
struct lane {
	struct held_stack *stack;      /* NULL if none is left for it */
	const uint8_t *return_address; /* where the next step will probably find it, or NULL */
	u64_vec addresses;
	struct batch *batch;
	bool is_stuck; /* some rule is for the unwinder to find */
};

struct batch {
	struct item_queue items;
	size_t item_count, dump_bytes;
	VEC(struct held_stack) stacks;

	struct job job;				 /* has the stacks and the rest until it is done */
	VEC(const struct unwind_table *) tables; /* by module */
	struct rule_storage *storages, *storage; /* all, and the one that the job has taken */
	struct lane lanes[LANES];
	size_t begun; /* the number of stacks that have had a lane */
	u64_vec addresses;
};

struct walkers {
	struct machine *machine;
	const struct unwinder *unwinder;
	const struct input *input;
	struct stage next;
	struct job_pool *pool;
	struct shared_rules *rules;
	struct rule_storage storages[BATCHES];

	struct batch batches[BATCHES]; /* a ring */
	size_t started, passed;	       /* how many have been; the next one is being filled */
	struct error *error;	       /* of the next stage, for walkers_take() to return */
	bool has_failed;	       /* what is held is then dropped */
	u32_vec frames;
};

static const struct unwind_rule *learn_rule(void *context, const struct mapping *mapping,
					    uint64_t address)
{
	struct lane *lane = context;
	struct batch *batch = lane->batch;
	uint32_t module = mapping->module->id;
	const struct unwind_table *table =
		module < batch->tables.count ? batch->tables.items[module] : NULL;
	const struct unwind_rule *rule =
		table ? unwind_table_eh_frame_rule(table, &batch->storage->rules,
						   lane->stack->walk.target,
						   address - mapping->start + mapping->offset)
		      : NULL;

	lane->is_stuck |= !rule;
	return rule;
}

static uint64_t sampled_pc(const struct stack_walk *walk)
{
	return walk->registers.values[walk->target->pc];
}

static inline void note_frame(struct lane *lane)
{
	vec_push(&lane->addresses, lane->stack->walk.address);
	lane->return_address = stack_walk_prefetch(&lane->stack->walk);
}

/* Gives the lane the next stack. False if there is none. */
static bool begin_walk(struct batch *batch, struct lane *lane)
{
	struct held_stack *stack = lane->stack =
		batch->begun < batch->stacks.count ? &batch->stacks.items[batch->begun++] : NULL;

	lane->return_address = NULL;
	if (!stack)
		return false;
	if (stack < &vec_last(&batch->stacks))
		rule_search_prefetch(&stack[1].search, sampled_pc(&stack[1].walk));
	lane->batch = batch;
	lane->addresses.count = 0;
	lane->is_stuck = false;
	stack->search.process = &stack->process;
	stack->search.context = lane;
	stack->walk.find_rule = rule_search_find;
	stack->walk.context = &stack->search;
	stack_walk_start(&stack->walk, sampled_pc(&stack->walk));
	note_frame(lane);
	return true;
}

static void end_walk(struct batch *batch, const struct lane *lane)
{
	struct held_stack *stack = lane->stack;

	stack->first = batch->addresses.count;
	stack->end = batch->addresses.count += lane->addresses.count;
	vec_reserve(&batch->addresses, stack->end);
	memcpy(batch->addresses.items + stack->first, lane->addresses.items,
	       lane->addresses.count * sizeof(uint64_t));
	/* At an address without a mapping, the unwinder notes what a notice may need. */
	stack->is_walked = !lane->is_stuck && lane->addresses.count < stack->frames_max &&
			   stack->walk.truncation != TRUNCATED_NO_CFI &&
			   stack->walk.truncation != TRUNCATED_BAD_FRAME;
}

static void walk_stacks(struct batch *batch)
{
	size_t busy = 0;

	batch->begun = batch->addresses.count = 0;
	for (size_t i = 0; i < LANES; i++)
		busy += begin_walk(batch, &batch->lanes[i]);
	for (size_t turn = 0; busy; turn++) {
		struct lane *lane = &batch->lanes[turn % LANES];
		const struct lane *soon = &batch->lanes[(turn + LANES / 4) % LANES];

		if (soon->return_address)
			rule_search_prefetch(&soon->stack->search,
					     load_u64(soon->return_address) - 1);
		if (!lane->stack)
			continue;
		if (lane->addresses.count < lane->stack->frames_max &&
		    stack_walk_step(&lane->stack->walk)) {
			note_frame(lane);
		} else {
			end_walk(batch, lane);
			busy -= !begin_walk(batch, lane);
		}
	}
}

static void walk_batch(void *context)
{
	struct batch *batch = context;

	/* No more jobs run at once than there are batches, so one is free. */
	for (batch->storage = batch->storages; atomic_exchange(&batch->storage->is_taken, true);)
		batch->storage = batch->storages + (batch->storage + 1 - batch->storages) % BATCHES;
	walk_stacks(batch);
	batch->storage->is_taken = false;
}

static struct batch *open_batch(struct walkers *walkers)
{
	return &walkers->batches[walkers->started % BATCHES];
}

static bool holds_items(const struct walkers *walkers)
{
	return walkers->passed < walkers->started ||
	       walkers->batches[walkers->started % BATCHES].item_count;
}

static void start_batch(struct walkers *walkers)
{
	struct batch *batch = open_batch(walkers);

	walkers->started++;
	if (batch->stacks.count < WORTH_A_JOB)
		return;
	batch->storages = walkers->storages;
	batch->tables.count = 0;
	for (uint32_t id = 0; id < unwinder_module_end(walkers->unwinder); id++)
		vec_push(&batch->tables, unwinder_table(walkers->unwinder, id));
	job_start(&batch->job, walkers->pool, walk_batch, batch);
}

/* The outer frames are mostly those of the stack before, and so are in the CPU's cache. */
static ALWAYS_INLINE void prefetch_locations(const struct walkers *walkers,
					     const struct batch *batch,
					     const struct held_stack *stack)
{
	enum { INNER_FRAMES = 16 };

	for (size_t i = stack->first; i < MIN(stack->end, stack->first + INNER_FRAMES); i++)
		PREFETCH(location_pair(walkers->machine->user_cache, batch->addresses.items[i],
				       location_tag(&stack->process, SITE_UNWOUND)),
			 0);
}

static void add_frames(struct walkers *walkers, const struct batch *batch,
		       const struct held_stack *stack, struct sample *sample)
{
	const struct event *event = sample_event(&walkers->machine->catalog, sample);
	struct ids kernel = sample_ids(sample, PART_FRAMES);
	size_t count = 0;

	vec_reserve(&walkers->frames, kernel.count + stack->end - stack->first);
	for (; count < kernel.count; count++)
		walkers->frames.items[count] = kernel.items[count];
	if (stack < &vec_last(&batch->stacks))
		prefetch_locations(walkers, batch, stack + 1);
	for (size_t i = stack->first; i < stack->end; i++)
		walkers->frames.items[count++] =
			machine_locate(walkers->machine, &stack->process, PERF_RECORD_MISC_USER,
				       batch->addresses.items[i], SITE_UNWOUND);
	sample_set_ids(sample, PART_FRAMES, walkers->frames.items, count);
	sample_set_truncation(sample,
			      stack_walk_verdict(&stack->walk, event->attr.sample_stack_user));
	sample_drop(sample, PART_UNWIND_STATE);
}

static ALWAYS_INLINE void prefetch_all(const void *start, size_t size)
{
	enum { CACHE_LINE = 64 };

	for (size_t at = 0; at < size; at += CACHE_LINE)
		PREFETCH(start, at);
}

static void pass_oldest_batch(struct walkers *walkers)
{
	struct batch *batch = &walkers->batches[walkers->passed++ % BATCHES];
	struct queued_item queued;

	job_finish(&batch->job);
	/* Another CPU has written these, and fetching them in order is several times as quick. */
	prefetch_all(batch->stacks.items, batch->stacks.count * sizeof(*batch->stacks.items));
	prefetch_all(batch->addresses.items,
		     batch->addresses.count * sizeof(*batch->addresses.items));
	for (size_t i = 0, next = 0; item_queue_pop(&batch->items, &queued); i++) {
		if (next < batch->stacks.count && batch->stacks.items[next].item == i) {
			struct held_stack *stack = &batch->stacks.items[next++];

			sample_set(&queued.sample, PART_STACK, stack->walk.stack.bytes);
			if (stack->is_walked)
				add_frames(walkers, batch, stack, &queued.sample);
			process_snapshot_release(&stack->process);
		}
		if (!walkers->has_failed)
			walkers->error = stage_pass(walkers->next, &queued.item);
		walkers->has_failed |= walkers->error != NULL;
	}
	batch->stacks.count = batch->item_count = batch->dump_bytes = 0;
}

static void pass_everything(void *context)
{
	struct walkers *walkers = context;

	if (open_batch(walkers)->item_count)
		start_batch(walkers);
	while (walkers->passed < walkers->started)
		pass_oldest_batch(walkers);
}

/* Nothing is held. */
static void forget_rules(struct walkers *walkers)
{
	if (walkers->rules)
		shared_rules_clear(walkers->rules);
	for (size_t i = 0; i < BATCHES; i++)
		strings_release(&walkers->storages[i].rules);
}

static void send_full_batch(struct walkers *walkers)
{
	start_batch(walkers);
	/* The first batch shows the unwinder the binaries that the others will need. */
	while (walkers->passed < walkers->started &&
	       (!walkers->passed || walkers->started - walkers->passed == BATCHES ||
		job_is_done(&walkers->batches[walkers->passed % BATCHES].job)))
		pass_oldest_batch(walkers);
	if (walkers->rules && shared_rules_are_crowded(walkers->rules)) {
		pass_everything(walkers);
		forget_rules(walkers);
	}
}

/* Adds the sample's stack to the batch, if a job can walk it. */
static bool hold_stack(struct walkers *walkers, struct sample *sample)
{
	struct batch *batch = open_batch(walkers);
	struct bytes dump = sample_bytes(sample, PART_STACK), file = walkers->input->mapping;
	struct held_stack stack = { .item = batch->item_count };

	if (!input_is_mapped(walkers->input) ||
	    (uintptr_t)dump.data - (uintptr_t)file.data >= file.size ||
	    !unwinder_set_up_walk(walkers->unwinder, sample, &stack.walk))
		return false;
	const struct process *process = machine_process_of(walkers->machine, sample->thread);
	const struct mapping *leaf = process_mapping(process, sampled_pc(&stack.walk));

	/* Stale mappings go, and data comes, without a call of the machine's hook. */
	if (process->has_stale_mappings || !leaf || leaf->module->kind == MODULE_DATA)
		return false;
	stack.process = process_snapshot(process);
	walkers->rules = walkers->rules ?: shared_rules_create();
	stack.search = (struct rule_search){ .rules = walkers->rules,
					     .target = stack.walk.target,
					     .learn = learn_rule,
					     .mapping = leaf };
	stack.frames_max = FRAMES_MAX - MIN(sample_ids(sample, PART_FRAMES).count, FRAMES_MAX);
	vec_reserve(&batch->stacks, BATCH_STACKS);
	vec_push(&batch->stacks, stack);
	batch->dump_bytes += dump.size;
	sample_drop(sample, PART_STACK);
	return true;
}

static bool can_wait(const struct item *item)
{
	return item->kind == ITEM_SAMPLE
		       ? !sample_bytes(item->sample, PART_STACK).size
		       : item->kind == ITEM_SIDEBAND || item->kind == ITEM_WATERMARK;
}

bool walkers_want(const struct walkers *walkers, const struct item *item)
{
	return walkers && (!can_wait(item) || holds_items(walkers) || walkers->error);
}

struct error *walkers_take(struct walkers *walkers, struct item *item)
{
	struct batch *batch = open_batch(walkers);

	if (can_wait(item) || (item->kind == ITEM_SAMPLE && hold_stack(walkers, item->sample))) {
		item_queue_push(&batch->items, item);
		batch->item_count++;
		if (batch->stacks.count == BATCH_STACKS ||
		    batch->dump_bytes + item_queue_bytes(&batch->items) > BATCH_BYTES)
			send_full_batch(walkers);
		return TAKE(walkers->error);
	}
	pass_everything(walkers);
	if (item->kind == ITEM_RESET)
		forget_rules(walkers);
	struct error *error = TAKE(walkers->error);

	return error && item->kind != ITEM_END
		       ? error
		       : error_first(error, stage_pass(walkers->next, item));
}

struct walkers *walkers_create(struct machine *machine, const struct unwinder *unwinder,
			       const struct input *input, struct stage next)
{
	struct job_pool *pool = job_pool_create();

	if (!pool)
		return NULL;
	struct walkers *walkers = xcalloc(1, sizeof(*walkers));

	*walkers = (struct walkers){
		.machine = machine, .unwinder = unwinder, .input = input, .next = next, .pool = pool
	};
	machine->before_change = (struct machine_hook){ pass_everything, walkers };
	return walkers;
}

void walkers_destroy(struct walkers *walkers)
{
	if (!walkers)
		return;
	walkers->machine->before_change = (struct machine_hook){};
	job_pool_destroy(walkers->pool);
	shared_rules_destroy(TAKE(walkers->rules));
	forget_rules(walkers);
	for (struct batch *batch = walkers->batches; batch < walkers->batches + BATCHES; batch++) {
		item_queue_release(&batch->items);
		vec_release(&batch->stacks);
		vec_release(&batch->tables);
		for (size_t i = 0; i < LANES; i++)
			vec_release(&batch->lanes[i].addresses);
		vec_release(&batch->addresses);
	}
	vec_release(&walkers->frames);
	free(walkers);
}
