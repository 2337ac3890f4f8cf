#include "resolve/unwinder.h"

#include "event/registers.h"
#include "machine/locate.h"
#include "resolve/unwind/table.h"

void unwinder_release(struct unwinder *unwinder)
{
	vec_release(&unwinder->rules);
	vec_release(&unwinder->frames);
}

/* One walk up a stack. */
struct walk {
	const struct unwind_target *target;
	struct process *process;
	struct stack_dump stack;
	struct unwind_registers *registers;
	uint64_t time;
};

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

static bool read_registers(struct walk *walk, struct cursor sampled, uint64_t mask)
{
	struct unwind_registers *registers = walk->registers;

	*registers = (struct unwind_registers){};
	for (; mask; mask &= mask - 1) {
		int number = walk->target->from_sampled[__builtin_ctzll(mask)] - 1;
		uint64_t value = cursor_u64(&sampled);

		if (number >= 0) {
			registers->values[number] = value;
			registers->known |= 1ULL << number;
		}
	}
	walk->stack.address = registers->values[walk->target->sp];
	return !sampled.overrun && (registers->known >> walk->target->sp & 1) &&
	       (registers->known >> walk->target->pc & 1);
}

/*
 * Generated code keeps a frame pointer, but for the stubs by which CPython shows its functions. On
 * x86-64 those are "sub $8, %rsp; call *%rcx; add $8, %rsp; ret", after any endbr64.
 */
static const struct unwind_rule *generated_rule(struct unwinder *unwinder, const struct walk *walk,
						struct site site)
{
	enum { STUB_SIZE = 11, ENDBR_SIZE = 4, SUB_SIZE = 4 };
	const struct catalog *catalog = &unwinder->resolver->machine->catalog;

	if (walk->target == &unwind_x86_64)
		resolver_name_generated(unwinder->resolver, &site, walk->time);
	if (walk->target != &unwind_x86_64 || !site.symbol ||
	    !starts_with(site_name(catalog, &site), "py::"))
		return frame_pointer_rule(walk->target);
	const struct symbol *stub = site_symbol(catalog, &site);
	uint64_t size = stub->end - stub->start, left = stub->end - site.offset;

	if (size != STUB_SIZE && size != STUB_SIZE + ENDBR_SIZE)
		return frame_pointer_rule(walk->target);
	return frameless_rule(walk->target, left > 1 && left <= STUB_SIZE - SUB_SIZE);
}

static const struct unwind_rule *find_rule(struct unwinder *unwinder, const struct walk *walk,
					   uint32_t location)
{
	const struct catalog *catalog = &unwinder->resolver->machine->catalog;
	const struct site *site = catalog_site_of(catalog, location);
	const struct module *module = site_module(catalog, site);

	if (module && module->kind == MODULE_JIT)
		return generated_rule(unwinder, walk, *site);
	struct binary *binary =
		module ? resolver_binary(unwinder->resolver, module, walk->process) : NULL;
	struct unwind_table *table = binary ? binary_unwind_table(binary) : NULL;

	return table ? unwind_table_rule(table, walk->target, site->offset) : &missing_rule;
}

static inline const struct unwind_rule *rule_at(struct unwinder *unwinder, const struct walk *walk,
						uint32_t location)
{
	const struct unwind_rule **slot = vec_slot(&unwinder->rules, location);

	return *slot ?: (*slot = find_rule(unwinder, walk, location));
}

static inline uint32_t locate(struct unwinder *unwinder, const struct walk *walk, uint64_t address)
{
	return machine_locate(unwinder->resolver->machine, walk->process, PERF_RECORD_MISC_USER,
			      address, SITE_UNWOUND);
}

/*
 * A return address on arm64 may be signed, in the bits that addresses do not use. How many those
 * are depends on the kernel, and is not recorded. Returns the mapping that the address is in, or
 * NULL.
 */
static const struct mapping *remove_signature(const struct walk *walk, uint64_t *address)
{
	static const uint8_t widths[] = { 48, 47, 42, 39 };

	for (size_t i = 0; i < COUNT_OF(widths); i++) {
		uint64_t plain =
			walk->target == &unwind_arm64 ? *address % (1ULL << widths[i]) : *address;
		const struct mapping *mapping = process_mapping(walk->process, plain);

		if (mapping) {
			*address = plain;
			return mapping;
		}
	}
	return NULL;
}

/* A step by the frame pointer is believed only if it arrives in code. */
static enum truncation guess_step(struct walk *walk, const struct unwind_rule *rule)
{
	struct unwind_registers caller = *walk->registers;
	enum truncation cut = unwind_step(walk->target, rule, &walk->stack, &caller);

	if (cut)
		return cut == TRUNCATED_DUMP_FULL ? cut : TRUNCATED_NO_TABLES;
	const struct mapping *mapping = remove_signature(walk, &caller.values[walk->target->pc]);

	if (!mapping || mapping->module->kind == MODULE_DATA)
		return TRUNCATED_NO_TABLES;
	*walk->registers = caller;
	return NOT_TRUNCATED;
}

/* Adds the callers of the last frame, which the registers belong to. */
static enum truncation add_callers(struct unwinder *unwinder, struct walk *walk)
{
	const struct catalog *catalog = &unwinder->resolver->machine->catalog;
	uint64_t *values = walk->registers->values;

	for (bool was_guessed = false; unwinder->frames.count < FRAMES_MAX;) {
		const struct unwind_rule *rule =
			rule_at(unwinder, walk, vec_last(&unwinder->frames));

		if (rule->kind == RULE_MISSING)
			return TRUNCATED_NO_TABLES;
		/* A chain of frame pointers ends in 0. */
		if (rule->kind == RULE_ROOT ||
		    (rule->kind == RULE_GUESS && was_guessed && !values[walk->target->fp]))
			return NOT_TRUNCATED;
		if (was_guessed)
			unwind_recover_sp(walk->target, rule, walk->registers);
		was_guessed = rule->kind == RULE_GUESS;
		enum truncation cut = was_guessed ? guess_step(walk, rule)
						  : unwind_step(walk->target, rule, &walk->stack,
								walk->registers);
		uint64_t *pc = &values[walk->target->pc];

		if (cut || !*pc)
			return cut;
		if (walk->target == &unwind_arm64)
			remove_signature(walk, pc);
		uint32_t caller = locate(unwinder, walk, *pc - (rule->kind != RULE_SIGNAL));

		vec_push(&unwinder->frames, caller);
		if (UNLIKELY(!catalog_site_of(catalog, caller)->module))
			return TRUNCATED_BAD_FRAME;
	}
	return TRUNCATED_DEPTH;
}

/* The kernel copies less than was asked for only where the stack ends, or the record is full. */
static bool is_dump_full(const struct event *event, const struct stack_dump *stack)
{
	return stack->bytes.size >= MIN(event->attr.sample_stack_user, 60 * KIB);
}

bool unwind_sample(struct unwinder *unwinder, struct sample *sample)
{
	struct machine *machine = unwinder->resolver->machine;
	const struct catalog *catalog = &machine->catalog;
	const struct event *event = sample_event(catalog, sample);
	struct ids frames = sample_ids(sample, PART_FRAMES);
	struct bytes state = sample_bytes(sample, PART_UNWIND_STATE);
	struct cursor sampled = cursor_of(sample_bytes(sample, PART_USER_REGS), false);
	uint64_t abi = cursor_u64(&sampled);
	bool has_user_frames =
		frames.count && catalog_location(catalog, frames.items[frames.count - 1])->mode ==
					PERF_RECORD_MISC_USER;
	struct walk walk = { target_of(sample_host(catalog, sample), event),
			     machine_process_of(machine, sample->thread),
			     { sample_bytes(sample, PART_STACK) },
			     &unwinder->stopped_at,
			     sample->time };

	if (!sample_has(sample, PART_FRAMES) || abi == PERF_SAMPLE_REGS_ABI_NONE ||
	    (has_user_frames && state.size != sizeof(*walk.registers)) ||
	    (frames.count && !walk.stack.bytes.size)) /* in exec or exit, with no stack to be had */
		return false;
	bool can_start =
		walk.target && read_registers(&walk, sampled, event->attr.sample_regs_user);

	unwinder->frames.count = 0;
	for (size_t i = 0; i < frames.count; i++)
		vec_push(&unwinder->frames, frames.items[i]);
	if (has_user_frames)
		memcpy(walk.registers, state.data, state.size);
	else if (can_start)
		vec_push(&unwinder->frames,
			 locate(unwinder, &walk, walk.registers->values[walk.target->pc]));
	else if (!frames.count)
		vec_push(&unwinder->frames, sample->location);
	enum truncation cut = can_start && abi == PERF_SAMPLE_REGS_ABI_64
				      ? add_callers(unwinder, &walk)
				      : TRUNCATED_NO_TABLES;

	sample_set_ids(sample, PART_FRAMES, unwinder->frames.items,
		       MIN(unwinder->frames.count, FRAMES_MAX));
	sample_set_truncation(sample,
			      cut == TRUNCATED_DUMP_FULL && !is_dump_full(event, &walk.stack)
				      ? TRUNCATED_BAD_FRAME
				      : cut);
	sample_drop(sample, PART_UNWIND_STATE);
	if (cut == TRUNCATED_NO_TABLES && can_start)
		sample_set(sample, PART_UNWIND_STATE,
			   bytes_of(walk.registers, sizeof(*walk.registers)));
	return true;
}
