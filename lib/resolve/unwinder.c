#include "resolve/unwinder.h"

#include "event/registers.h"
#include "machine/id_table.h"
#include "machine/locate.h"
#include "resolve/unwind/generated.h"
#include "resolve/unwind/table.h"

/* The part of the registers that PART_UNWIND_STATE holds. */
#define STATE_SIZE offsetof(struct unwind_registers, vector_granules)

enum { THREAD_SLOTS = 64 };

struct unwinder {
	struct machine *machine;
	struct resolver *resolver;
	ID_TABLE(const struct unwind_rule *) rules, site_rules; /* by location, and by site */
	ID_TABLE(struct binary *) binaries; /* by module: those that have given rules */
	u64_vec frame_ends[THREAD_SLOTS]; /* the addresses of each frame of a thread's last stack */
	struct strings generated;	  /* the storage of the rules for generated code */

	/* These are about the current sample. */
	struct process *process;
	uint64_t time;
	struct stack_walk walk;
	uint32_t location; /* of the address that the walk last asked about */
	u32_vec frames;
	u64_vec raw_chain;
};

struct unwinder *unwinder_create(struct machine *machine, struct resolver *resolver)
{
	struct unwinder *unwinder = xcalloc(1, sizeof(*unwinder));

	*unwinder = (struct unwinder){ .machine = machine, .resolver = resolver };
	return unwinder;
}

void unwinder_destroy(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	id_table_release(&unwinder->rules);
	strings_release(&unwinder->generated);
	id_table_release(&unwinder->site_rules);
	id_table_release(&unwinder->binaries);
	for (size_t i = 0; i < THREAD_SLOTS; i++)
		vec_release(&unwinder->frame_ends[i]);
	vec_release(&unwinder->frames);
	vec_release(&unwinder->raw_chain);
	free(unwinder);
}

static const struct unwind_target *target_of(const struct host *host, const struct event *event)
{
	/* Only arm64 has a register above the 24 of x86. */
	enum architecture architecture = host->architecture ? architecture_of(host->architecture)
					 : event->attr.sample_regs_user >> 24 ? ARCH_ARM64
									      : ARCH_X86;

	if (host->flags & HOST_BIG_ENDIAN)
		return NULL;
	return architecture == ARCH_X86	    ? &unwind_x86_64
	       : architecture == ARCH_ARM64 ? &unwind_arm64
					    : NULL;
}

static const struct unwind_rule *look_up_generated(struct unwinder *unwinder, struct site site)
{
	return generated_rule(&unwinder->generated, unwinder->walk.target,
			      resolver_name_generated(unwinder->resolver, &site, unwinder->time),
			      site.offset);
}

static const struct unwind_rule *look_up_rule(struct unwinder *unwinder)
{
	const struct catalog *catalog = &unwinder->machine->catalog;
	const struct site *site = catalog_site_of(catalog, unwinder->location);
	const struct module *module = site_module(catalog, site);

	if (!module || module->kind == MODULE_DATA)
		return NULL;
	if (module->kind == MODULE_JIT)
		return look_up_generated(unwinder, *site);
	const struct unwind_rule **shared =
		id_table_slot(&unwinder->site_rules, catalog,
			      catalog_location(catalog, unwinder->location)->site);

	if (*shared)
		return *shared;
	struct binary *binary = resolver_binary(unwinder->resolver, module, unwinder->process);
	struct unwind_table *table = binary ? binary_unwind_table(binary) : NULL;

	*id_table_slot(&unwinder->binaries, catalog, module->id) = table ? binary : NULL;
	/* A binary that is missing may yet be found through another process. */
	if (table)
		*shared = unwind_table_rule(table, unwinder->walk.target, site->offset);
	return *shared ?: &missing_rule;
}

static NEVER_INLINE const struct unwind_rule *learn_rule(struct unwinder *unwinder,
							 const struct unwind_rule **slot)
{
	const struct catalog *catalog = &unwinder->machine->catalog;
	const struct unwind_rule *rule = look_up_rule(unwinder);
	const struct site *site = catalog_site_of(catalog, unwinder->location);

	/* Generated code that the recording does not name may be other code by the next sample. */
	if (rule && (site->symbol || site_module(catalog, site)->kind != MODULE_JIT))
		*slot = rule;
	return rule;
}

/* A rule_finder, which leaves the address's location in the unwinder. */
static const struct unwind_rule *find_rule(void *context, uint64_t address)
{
	struct unwinder *unwinder = context;

	unwinder->location = machine_locate(unwinder->machine, unwinder->process,
					    PERF_RECORD_MISC_USER, address, SITE_UNWOUND);
	const struct unwind_rule **slot =
		id_table_slot(&unwinder->rules, &unwinder->machine->catalog, unwinder->location);

	return *slot ?: learn_rule(unwinder, slot);
}

/* The same for arm64, whose signed addresses would fill the catalog with unmapped locations. */
static const struct unwind_rule *find_rule_if_mapped(void *context, uint64_t address)
{
	struct unwinder *unwinder = context;

	return process_mapping(unwinder->process, address) ? find_rule(unwinder, address) : NULL;
}

/*
 * Sets up the walk for a sample, and copies its frames. Returns false if the registers do not
 * include the stack pointer and the program counter.
 */
static bool prepare(struct unwinder *unwinder, const struct sample *sample,
		    const struct unwind_target *target, struct bytes registers)
{
	const struct event *event = sample_event(&unwinder->machine->catalog, sample);
	struct ids frames = sample_ids(sample, PART_FRAMES);
	struct stack_walk *walk = &unwinder->walk;

	unwinder->process = machine_process_of(unwinder->machine, sample->thread);
	unwinder->time = sample->time;
	unwinder->frames.count = 0;
	for (size_t i = 0; i < frames.count; i++)
		vec_push(&unwinder->frames, frames.items[i]);
	walk->target = target;
	walk->stack.bytes = sample_bytes(sample, PART_STACK);
	walk->find_rule = target == &unwind_arm64 ? find_rule_if_mapped : find_rule;
	walk->context = unwinder;
	return target && stack_walk_load_registers(walk, registers, event->attr.sample_regs_user);
}

/*
 * Each step needs the memory that the one before points to, which is seldom in the cache. But most
 * frames are where they were in the thread's last sample, so all of those can be fetched at once.
 */
static void prefetch_frames(const struct stack_dump *stack, const u64_vec *ends)
{
	enum { CACHE_LINE = 64 };

	vec_each(end, ends) {
		if (*end - stack->address <= stack->bytes.size) {
			PREFETCH(stack->bytes.data, *end - stack->address - 1);
			PREFETCH(stack->bytes.data, *end - stack->address - CACHE_LINE);
		}
	}
}

/* Adds the callers of the last frame, which the walk's registers belong to. */
static enum truncation add_callers(struct unwinder *unwinder, const struct sample *sample)
{
	const struct catalog *catalog = &unwinder->machine->catalog;
	struct stack_walk *walk = &unwinder->walk;
	u64_vec *ends = &unwinder->frame_ends[sample->thread % THREAD_SLOTS];

	prefetch_frames(&walk->stack, ends);
	ends->count = 0;
	stack_walk_start(walk, catalog_location(catalog, vec_last(&unwinder->frames))->address);
	while (unwinder->frames.count < FRAMES_MAX) {
		if (!stack_walk_step(walk))
			return stack_walk_verdict(
				walk, sample_event(catalog, sample)->attr.sample_stack_user);
		vec_push(&unwinder->frames, unwinder->location);
		vec_push(ends, walk->registers.values[walk->target->sp]);
	}
	return TRUNCATED_DEPTH;
}

/* The number of frames before the first one in user mode. */
static size_t count_kernel_frames(const struct catalog *catalog, struct ids frames)
{
	size_t count = 0;

	while (count < frames.count &&
	       catalog_location(catalog, frames.items[count])->mode != PERF_RECORD_MISC_USER)
		count++;
	return count;
}

static bool unwind_dump(struct unwinder *unwinder, struct sample *sample,
			const struct unwind_target *target, uint64_t abi, struct bytes registers)
{
	const struct catalog *catalog = &unwinder->machine->catalog;
	struct ids frames = sample_ids(sample, PART_FRAMES);
	struct bytes state = sample_bytes(sample, PART_UNWIND_STATE);
	struct bytes dump = sample_bytes(sample, PART_STACK);
	bool has_user_frames = count_kernel_frames(catalog, frames) < frames.count;
	struct stack_walk *walk = &unwinder->walk;

	/* A task that is in exec or exit has kernel frames, but no stack to copy. */
	if ((has_user_frames && state.size != STATE_SIZE) || (frames.count && !dump.size))
		return false;
	bool can_start = prepare(unwinder, sample, target, registers);

	if (has_user_frames)
		memcpy(&walk->registers, state.data, STATE_SIZE);
	else if (can_start)
		vec_push(&unwinder->frames,
			 machine_locate(unwinder->machine, unwinder->process, PERF_RECORD_MISC_USER,
					walk->registers.values[target->pc], SITE_UNWOUND));
	else if (!frames.count)
		vec_push(&unwinder->frames, sample->location);
	enum truncation truncation =
		can_start && abi == target->abi ? add_callers(unwinder, sample) : TRUNCATED_NO_CFI;

	sample_set_ids(sample, PART_FRAMES, unwinder->frames.items,
		       MIN(unwinder->frames.count, FRAMES_MAX));
	sample_set_truncation(sample, truncation);
	sample_drop(sample, PART_UNWIND_STATE);
	if (truncation == TRUNCATED_NO_CFI && can_start)
		sample_set(sample, PART_UNWIND_STATE, bytes_of(&walk->registers, STATE_SIZE));
	return true;
}

/* Inserts a frame that the kernel's call chain lacks. Filters still get that chain as it was. */
static void insert_frame(struct unwinder *unwinder, struct sample *sample, size_t index,
			 uint32_t location)
{
	u32_vec *frames = &unwinder->frames;

	sample_raw_chain(&unwinder->machine->catalog, sample, &unwinder->raw_chain);
	sample_set(
		sample, PART_RAW_CHAIN,
		bytes_of(unwinder->raw_chain.items, unwinder->raw_chain.count * sizeof(uint64_t)));
	vec_add(frames);
	memmove(frames->items + index + 1, frames->items + index,
		(frames->count - 1 - index) * sizeof(location));
	frames->items[index] = location;
	sample_set_ids(sample, PART_FRAMES, frames->items, MIN(frames->count, FRAMES_MAX));
}

/*
 * On arm64, a chain of frame pointers skips the caller of a function that has not saved the link
 * register. perf records that register with -g, and the CFI says whether it holds the caller.
 */
static bool add_leaf_caller(struct unwinder *unwinder, struct sample *sample,
			    struct bytes registers)
{
	const struct catalog *catalog = &unwinder->machine->catalog;
	struct ids frames = sample_ids(sample, PART_FRAMES);
	size_t leaf = count_kernel_frames(catalog, frames);
	struct stack_walk *walk = &unwinder->walk;

	if (leaf == frames.count)
		return false;
	prepare(unwinder, sample, &unwind_arm64, registers);
	/* The step reads no memory, so any value serves if the stack pointer was not sampled. */
	walk->registers.known |= 1ULL << unwind_arm64.sp;
	stack_walk_start(walk, catalog_location(catalog, frames.items[leaf])->address);
	if (walk->rule->kind != RULE_STEP || !stack_walk_step(walk))
		return false;
	/* The chain may have the caller already, as a return address or from an earlier pass. */
	if (leaf + 1 < frames.count &&
	    catalog_location(catalog, frames.items[leaf + 1])->address - walk->address <= 1)
		return false;
	insert_frame(unwinder, sample, leaf + 1,
		     machine_locate(unwinder->machine, unwinder->process, PERF_RECORD_MISC_USER,
				    walk->address, 0));
	return true;
}

bool unwinder_set_up_walk(const struct unwinder *unwinder, const struct sample *sample,
			  struct stack_walk *walk)
{
	const struct catalog *catalog = &unwinder->machine->catalog;
	const struct event *event = sample_event(catalog, sample);
	struct ids frames = sample_ids(sample, PART_FRAMES);
	struct cursor sampled = cursor_of(sample_bytes(sample, PART_USER_REGS), false);
	uint64_t abi = cursor_u64(&sampled);

	walk->target = unwind_target_for_abi(target_of(sample_host(catalog, sample), event), abi);
	walk->stack.bytes = sample_bytes(sample, PART_STACK);
	return walk->target && abi == walk->target->abi && walk->stack.bytes.size &&
	       event_samples(event, PERF_SAMPLE_STACK_USER) && sample_has(sample, PART_FRAMES) &&
	       count_kernel_frames(catalog, frames) == frames.count &&
	       stack_walk_load_registers(walk, cursor_rest(&sampled), event->attr.sample_regs_user);
}

uint32_t unwinder_module_end(const struct unwinder *unwinder)
{
	return id_table_end(&unwinder->binaries, &unwinder->machine->catalog);
}

const struct unwind_table *unwinder_table(const struct unwinder *unwinder, uint32_t module)
{
	struct binary *binary =
		id_table_get(&unwinder->binaries, &unwinder->machine->catalog, module);

	return binary && !binary_has_changed(binary) ? binary_unwind_table(binary) : NULL;
}

bool unwind_sample(struct unwinder *unwinder, struct sample *sample)
{
	const struct catalog *catalog = &unwinder->machine->catalog;
	const struct event *event = sample_event(catalog, sample);
	struct cursor sampled = cursor_of(sample_bytes(sample, PART_USER_REGS), false);
	uint64_t abi = cursor_u64(&sampled);

	if (!sample_has(sample, PART_FRAMES) || abi == PERF_SAMPLE_REGS_ABI_NONE)
		return false;
	const struct unwind_target *target =
		unwind_target_for_abi(target_of(sample_host(catalog, sample), event), abi);

	if (event_samples(event, PERF_SAMPLE_STACK_USER))
		return unwind_dump(unwinder, sample, target, abi, cursor_rest(&sampled));
	return target == &unwind_arm64 && abi == PERF_SAMPLE_REGS_ABI_64 &&
	       add_leaf_caller(unwinder, sample, cursor_rest(&sampled));
}
