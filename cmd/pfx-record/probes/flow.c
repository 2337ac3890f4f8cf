#include "flow.h"

#include "base/cursor.h"
#include "pattern.h"

/* No compiler makes a larger function. It bounds the work for a wrong symbol. */
#define PART_SIZE_MAX (16 * MIB)

enum byte_use { UNSEEN, STARTS_INSTRUCTION, INSIDE_INSTRUCTION, HOLDS_DATA };

/* A run of the function's code. A cold part lies away from the rest. */
struct part {
	uint64_t start, end;
	uint8_t *uses; /* an enum byte_use for each byte */
};

struct walk {
	struct program *program;
	struct flow *flow;
	uint64_t entry;
	VEC(struct part) parts;
	u64_vec pending;    /* where code is known to start */
	u64_vec references; /* addresses that operands name, which may be data */
	bool has_jump_table;
	bool is_arm64; /* where no data can be mistaken for part of an instruction */
};

static void give_up(struct walk *walk, const char *problem)
{
	walk->flow->problem = walk->flow->problem ?: problem;
}

/*
 * NULL if the address is outside the function. Parts without a symbol can overlap; the first
 * counts.
 */
static uint8_t *use_of(const struct walk *walk, uint64_t address)
{
	vec_each(part, &walk->parts)
		if (address >= part->start && address < part->end)
			return &part->uses[address - part->start];
	return NULL;
}

static void add_part(struct walk *walk, const struct table_symbol *symbol)
{
	uint64_t size = symbol->end - symbol->start;

	if (size > MIN(PART_SIZE_MAX, program_bytes(walk->program, symbol->start).size))
		give_up(walk, "its end is unknown");
	else if (size)
		vec_push(&walk->parts,
			 (struct part){ symbol->start, symbol->end, xcalloc(size, 1) });
}

static void mark(struct walk *walk, uint64_t start, unsigned size, enum byte_use use)
{
	for (uint64_t address = start; address < start + size; address++) {
		uint8_t *known = use_of(walk, address);

		if (!known || (*known && (*known != HOLDS_DATA || use != HOLDS_DATA)))
			give_up(walk, "its instructions overlap each other or its data");
		else
			*known = use;
	}
}

/* A jump that leaves the known code goes to a cold part, or else is a tail call. */
static void follow_jump(struct walk *walk, uint64_t address, const struct instruction *jump)
{
	if (use_of(walk, jump->target)) {
		vec_push(&walk->pending, jump->target);
		return;
	}
	struct table_symbol target = program_function_at(walk->program, jump->target);
	bool has_frame = program_has_frame(walk->program, address);

	/* Compilers point a path that cannot be taken just past the function's end. */
	if (use_of(walk, jump->target - 1) && (has_frame || !*target.name) &&
	    jump->kind == INSTRUCTION_BRANCH)
		return;
	if (is_cold_part(target.name) || (has_frame && !*target.name)) {
		add_part(walk, &target);
		vec_push(&walk->pending, jump->target);
	} else if (has_frame) {
		give_up(walk, "it shares code with another function");
	} else {
		vec_push(&walk->flow->tail_calls,
			 (struct tail_call){ .address = address,
					     .target = jump->target,
					     .is_conditional = jump->kind == INSTRUCTION_BRANCH });
	}
}

/*
 * Tells a switch from a tail call through a pointer. A tail call has given up its frame, and loads
 * its target. A switch adds a distance to a base, or reads a table of the function's own addresses.
 * Go makes no indirect tail calls. `sums` has a bit for each register that holds a sum.
 */
static bool is_switch(struct walk *walk, uint64_t address, const struct instruction *jump,
		      uint32_t sums)
{
	if (program_is_go(walk->program, address) || program_has_frame(walk->program, address))
		return true;
	if (jump->jump_register != NO_REGISTER)
		return sums >> jump->jump_register & 1;
	struct cursor table = cursor_of(program_bytes(walk->program, jump->reference), false);
	uint64_t first = cursor_uint(&table, program_word_size(walk->program));

	return jump->is_indexed && first != walk->entry && use_of(walk, first);
}

static void follow_call(struct walk *walk, uint64_t address, const struct instruction *call)
{
	/* This is how 32-bit code learns its own address. */
	if (call->target == address + call->size && use_of(walk, call->target))
		return;
	/* A retpoline does this, and then "returns" to somewhere else. */
	if (call->target != walk->entry && use_of(walk, call->target))
		give_up(walk, "it calls into its own middle");
	vec_push(&walk->flow->callees, call->target);
}

/* Notes what an instruction does. Returns whether the next one can run after it. */
static bool follow(struct walk *walk, uint64_t address, const struct instruction *instruction,
		   uint32_t sums)
{
	struct flow *flow = walk->flow;

	flow->switches_stack |= instruction->switches_stack;
	if (instruction->literal_size && use_of(walk, instruction->reference))
		mark(walk, instruction->reference, instruction->literal_size, HOLDS_DATA);
	else if (instruction->reference)
		vec_push(&walk->references, instruction->reference);
	switch (instruction->kind) {
	case INSTRUCTION_RETURN:
		vec_push(&flow->returns, address);
		flow->has_refused_return |= instruction->is_refused_by_kernel;
		return false;
	case INSTRUCTION_CALL:
		follow_call(walk, address, instruction);
		return true;
	case INSTRUCTION_BRANCH:
		follow_jump(walk, address, instruction);
		return true;
	case INSTRUCTION_JUMP:
		if (instruction->target)
			follow_jump(walk, address, instruction);
		else if (is_switch(walk, address, instruction, sums))
			walk->has_jump_table = true;
		else
			vec_push(&flow->tail_calls, (struct tail_call){ .address = address });
		return false;
	default:
		return instruction->kind != INSTRUCTION_TRAP;
	}
}

static bool is_referenced(const struct walk *walk, uint64_t address)
{
	vec_each(reference, &walk->references)
		if (*reference == address)
			return true;
	return false;
}

/* Follows straight-line code until it ends, or meets code that has been followed. */
static void follow_block(struct walk *walk, uint64_t address)
{
	bool may_end = true; /* nothing but padding has come since the start or the last call */
	uint32_t sums = 0;

	for (bool is_after_call = false; !walk->flow->problem;) {
		uint8_t *use = use_of(walk, address);

		if (!use || *use == HOLDS_DATA) {
			if (!may_end)
				give_up(walk, "it runs on past its end");
			return;
		}
		if (*use == STARTS_INSTRUCTION)
			return;
		/* If the call does not return, what follows it may be data. */
		if (is_after_call && !walk->is_arm64 && is_referenced(walk, address))
			return give_up(walk, "it may have data among its code");
		struct instruction instruction = program_instruction(walk->program, address);

		if (instruction.kind == INSTRUCTION_UNKNOWN)
			return give_up(walk, "it has an instruction that pfx does not know");
		mark(walk, address, instruction.size, INSIDE_INSTRUCTION);
		*use = STARTS_INSTRUCTION;
		if (!follow(walk, address, &instruction, sums))
			return;
		if (instruction.written_register != NO_REGISTER)
			sums = (sums & ~(1U << instruction.written_register)) |
			       (uint32_t)instruction.is_sum << instruction.written_register;
		if (instruction.kind != INSTRUCTION_PADDING)
			may_end = is_after_call = instruction.kind == INSTRUCTION_CALL;
		else /* A breakpoint instruction also ends a path that must not be taken. */
			may_end = true;
		address += instruction.size;
	}
}

static void follow_from(struct walk *walk, uint64_t address)
{
	vec_push(&walk->pending, address);
	while (walk->pending.count)
		follow_block(walk, walk->pending.items[--walk->pending.count]);
}

/*
 * No direct jump leads to the cases of a switch, to an exception's landing pad, or to where Go
 * resumes after a recovered panic. In other functions, what was not reached is padding or data.
 */
static bool may_hide_code(struct walk *walk)
{
	return walk->has_jump_table ||
	       (walk->flow->callees.count &&
		(program_is_go(walk->program, walk->entry) ||
		 elf_file_section(program_file(walk->program), ".gcc_except_table", NULL)));
}

/*
 * Takes all that was not reached for code, unless an operand names it, as only an arm64 switch may.
 */
static void follow_hidden_code(struct walk *walk)
{
	const struct table_symbol *cold = program_cold_part(walk->program, walk->entry);

	if (cold && !use_of(walk, cold->start))
		add_part(walk, cold);
	vec_each(reference, &walk->references) {
		const uint8_t *use = use_of(walk, *reference);

		if (use && *use == UNSEEN && !(walk->is_arm64 && walk->has_jump_table))
			give_up(walk, "it may have data among its code");
	}
	for (size_t i = 0; i < walk->parts.count; i++) {
		struct part part = walk->parts.items[i];

		for (uint64_t at = part.start; at < part.end && !walk->flow->problem; at++)
			if (*use_of(walk, at) == UNSEEN)
				follow_from(walk, at);
	}
}

struct flow flow_read(struct program *program, uint64_t entry)
{
	struct table_symbol function = program_function_at(program, entry);
	struct flow flow = {};
	struct walk walk = {
		.program = program,
		.flow = &flow,
		.entry = entry,
		.is_arm64 = program_file(program)->header.e_machine == EM_AARCH64,
	};

	add_part(&walk, &function);
	if (!use_of(&walk, entry))
		give_up(&walk, "its end is unknown");
	follow_from(&walk, entry);
	if (may_hide_code(&walk))
		follow_hidden_code(&walk);
	vec_each(part, &walk.parts)
		free(part->uses);
	vec_release(&walk.parts);
	vec_release(&walk.pending);
	vec_release(&walk.references);
	return flow;
}

void flow_release(struct flow *flow)
{
	vec_release(&flow->returns);
	vec_release(&flow->tail_calls);
	vec_release(&flow->callees);
}

bool flow_splits_instruction(struct program *program, uint64_t address)
{
	uint64_t at = program_function_at(program, address).start;

	while (at < address) {
		struct instruction instruction = program_instruction(program, at);

		if (instruction.kind == INSTRUCTION_UNKNOWN)
			return false;
		at += instruction.size;
	}
	return at > address;
}

/* Whether the block at an address calls something, as runtime.morestack, and starts again. */
static bool grows_stack(struct program *program, uint64_t address, uint64_t entry)
{
	for (bool has_called = false;;) {
		struct instruction instruction = program_instruction(program, address);

		if (instruction.kind == INSTRUCTION_CALL && !has_called)
			has_called =
				starts_with(program_function_at(program, instruction.target).name,
					    "runtime.morestack");
		else if (instruction.kind != INSTRUCTION_PLAIN &&
			 instruction.kind != INSTRUCTION_PADDING)
			return has_called && instruction.target == entry;
		address += instruction.size;
	}
}

uint64_t flow_skip_go_stack_check(struct program *program, uint64_t entry)
{
	enum { CHECK_LENGTH_MAX = 12 }; /* in instructions */
	uint64_t address = entry, body = entry;

	for (int i = 0; i < CHECK_LENGTH_MAX; i++) {
		struct instruction instruction = program_instruction(program, address);

		address += instruction.size;
		if (instruction.kind == INSTRUCTION_BRANCH &&
		    grows_stack(program, instruction.target, entry))
			body = address;
		else if (instruction.kind != INSTRUCTION_PLAIN &&
			 instruction.kind != INSTRUCTION_PADDING)
			break;
	}
	return body;
}
