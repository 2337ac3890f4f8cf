#include "resolve/unwind/rule.h"

#include <dwarf.h>
#include <elf.h>

#include "base/cursor.h"

enum { X86_FP = 6, X86_SP = 7, X86_PC = 16, ARM_FP = 29, ARM_LR = 30, ARM_SP = 31, ARM_PC = 32 };
enum { I386_SP = 4, I386_FP = 5, I386_PC = 8 };

const struct unwind_target unwind_x86_64 = {
	.machine = EM_X86_64,
	.abi = PERF_SAMPLE_REGS_ABI_64,
	.word_size = 8,
	.pc = X86_PC,
	.sp = X86_SP,
	.fp = X86_FP,
	.return_address = X86_PC,
	.register_count = 17,
	.entry_cfa = 8,
	.address_mask = UINT64_MAX,
	/* ax, bx, cx, dx, si, di, bp, sp, ip; then r8 to r15 */
	.from_sampled = { 1, 4, 3, 2, 5, 6, 7, 8, 17, [16] = 9, 10, 11, 12, 13, 14, 15, 16 },
};

const struct unwind_target unwind_i386 = {
	.machine = EM_386,
	.abi = PERF_SAMPLE_REGS_ABI_32,
	.word_size = 4,
	.pc = I386_PC,
	.sp = I386_SP,
	.fp = I386_FP,
	.return_address = I386_PC,
	.register_count = 9,
	.entry_cfa = 4,
	.address_mask = UINT32_MAX,
	.from_sampled = { 1, 4, 2, 3, 7, 8, 6, 5, 9 },
};

const struct unwind_target unwind_arm64 = {
	.machine = EM_AARCH64,
	.abi = PERF_SAMPLE_REGS_ABI_64,
	.word_size = 8,
	.pc = ARM_PC,
	.sp = ARM_SP,
	.fp = ARM_FP,
	.return_address = ARM_LR,
	.register_count = 32,
	.address_mask = (1ULL << 48) - 1,
	/* clang-format off */
	.from_sampled = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
			  22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32, 33, [46] = UNWIND_VG + 1 },
	/* clang-format on */
};

const struct unwind_rule missing_rule = { .kind = RULE_MISSING };

#define SAVED_AT(distance, number)                                                                 \
	{                                                                                          \
		.offset = (distance), .target = (number), .is_loaded = true                        \
	}
#define RULE(rule_kind, base, distance, registers)                                                 \
	{                                                                                          \
		.kind = (rule_kind), .cfa = { .offset = (distance), .target = (base) },            \
		.saved = (registers), .saved_count = COUNT_OF(registers)                           \
	}

const struct unwind_rule *frame_pointer_rule(const struct unwind_target *target)
{
	static const struct unwind_value x86_saved[] = { SAVED_AT(-16, X86_FP),
							 SAVED_AT(-8, X86_PC) };
	static const struct unwind_value i386_saved[] = { SAVED_AT(-8, I386_FP),
							  SAVED_AT(-4, I386_PC) };
	static const struct unwind_value arm_saved[] = { SAVED_AT(-16, ARM_FP),
							 SAVED_AT(-8, ARM_LR) };
	static const struct unwind_rule x86 = RULE(RULE_GUESS, X86_FP, 16, x86_saved);
	static const struct unwind_rule x86_32 = RULE(RULE_GUESS, I386_FP, 8, i386_saved);
	static const struct unwind_rule arm = RULE(RULE_GUESS, ARM_FP, 16, arm_saved);

	return target == &unwind_x86_64 ? &x86 : target == &unwind_i386 ? &x86_32 : &arm;
}

const struct unwind_rule *frameless_rule(const struct unwind_target *target, unsigned pushed)
{
	static const struct unwind_value return_address[] = { SAVED_AT(-8, X86_PC) };
	static const struct unwind_rule x86[] = {
		RULE(RULE_STEP, X86_SP, 8, return_address),
		RULE(RULE_STEP, X86_SP, 16, return_address),
		RULE(RULE_STEP, X86_SP, 24, return_address),
	};
	static const struct unwind_value i386_return_address[] = { SAVED_AT(-4, I386_PC) };
	static const struct unwind_rule x86_32[COUNT_OF(x86)] = {
		RULE(RULE_STEP, I386_SP, 4, i386_return_address),
		RULE(RULE_STEP, I386_SP, 8, i386_return_address),
		RULE(RULE_STEP, I386_SP, 12, i386_return_address),
	};
	static const struct unwind_rule arm = { .kind = RULE_STEP, .cfa.target = ARM_SP };

	pushed = MIN(pushed, COUNT_OF(x86) - 1);
	return target == &unwind_x86_64 ? &x86[pushed]
	       : target == &unwind_i386 ? &x86_32[pushed]
					: &arm;
}

/* On x86-64 a stub is "sub $8, %rsp; call *%rcx; add $8, %rsp; ret", after any endbr64. */
const struct unwind_rule *python_stub_rule(const struct unwind_target *target, uint64_t size,
					   uint64_t within)
{
	enum { STUB_SIZE = 11, ENDBR_SIZE = 4, SUB_SIZE = 4 };
	uint64_t left = size - within;

	if (target != &unwind_x86_64 || (size != STUB_SIZE && size != STUB_SIZE + ENDBR_SIZE))
		return frame_pointer_rule(target);
	return frameless_rule(target, left > 1 && left <= STUB_SIZE - SUB_SIZE);
}

bool unwind_has_frame_record(const struct unwind_target *target, const struct unwind_rule *rule,
			     const struct unwind_registers *registers)
{
	bool is_plain = !rule->cfa.operations;
	uint64_t cfa = registers->values[target->sp] + rule->cfa.offset;

	if (is_plain && rule->cfa.target == target->fp)
		return true;
	for (size_t i = 0; i < rule->saved_count; i++) {
		const struct unwind_value *saved = &rule->saved[i];

		/* A function that realigns its stack describes its record by an expression. */
		if (saved->target == target->fp && saved->is_loaded && saved->operations)
			return true;
		if (saved->target == target->return_address && saved->is_loaded && is_plain &&
		    cfa + saved->offset == registers->values[target->fp] + target->word_size)
			return true;
	}
	return false;
}

/* What a step reads from. */
struct frame {
	const struct unwind_registers *registers;
	const struct stack_dump *stack;
	size_t word_size;
	uint64_t cfa;
	enum truncation failure; /* of the first read that failed */
};

static inline uint64_t read_register(struct frame *frame, uint64_t number)
{
	if (LIKELY(number < UNWIND_REGISTERS && frame->registers->known >> number & 1))
		return frame->registers->values[number];
	if (number == UNWIND_VG && frame->registers->vector_granules)
		return frame->registers->vector_granules;
	frame->failure = frame->failure ?: TRUNCATED_BAD_FRAME;
	return 0;
}

static inline uint64_t read_memory(struct frame *frame, uint64_t address)
{
	struct bytes dump = frame->stack->bytes;
	uint64_t offset = address - frame->stack->address;

	if (LIKELY(offset < dump.size && offset + frame->word_size <= dump.size))
		return LIKELY(frame->word_size == sizeof(uint64_t)) ? load_u64(dump.data + offset)
								    : load_u32(dump.data + offset);
	frame->failure = frame->failure
				 ?: offset < 64 * MIB ? TRUNCATED_DUMP_FULL
						      : TRUNCATED_BAD_FRAME;
	return 0;
}

static uint64_t combine(struct frame *frame, uint8_t operation, uint64_t a, uint64_t b)
{
	switch (operation) {
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_shl:
		return a << (b & 63);
	case DW_OP_shr:
		return a >> (b & 63);
	case DW_OP_ge:
		return (int64_t)a >= (int64_t)b;
	case DW_OP_lt:
		return (int64_t)a < (int64_t)b;
	case DW_OP_drop:
		return a;
	default:
		frame->failure = TRUNCATED_BAD_FRAME;
		return 0;
	}
}

/* The operand of one of the operations from DW_OP_const1u to DW_OP_consts. */
static uint64_t take_constant(struct cursor *in, uint8_t operation)
{
	unsigned index = operation - DW_OP_const1u, size = 1 << index / 2, unused = 64 - 8 * size;
	bool is_signed = index % 2;

	if (operation >= DW_OP_constu)
		return cursor_leb128(in, is_signed);
	uint64_t value = cursor_uint(in, size);

	return is_signed ? (uint64_t)((int64_t)(value << unused) >> unused) : value;
}

/* Gives the value of an operation that takes nothing from the stack. False for any other. */
static bool produce(struct frame *frame, struct cursor *in, uint8_t operation, uint64_t *value)
{
	if (operation >= DW_OP_lit0 && operation <= DW_OP_lit31)
		*value = operation - DW_OP_lit0;
	else if (operation >= DW_OP_const1u && operation <= DW_OP_consts)
		*value = take_constant(in, operation);
	else if (operation >= DW_OP_reg0 && operation <= DW_OP_reg31)
		*value = read_register(frame, operation - DW_OP_reg0);
	else if (operation >= DW_OP_breg0 && operation <= DW_OP_breg31)
		*value = read_register(frame, operation - DW_OP_breg0);
	else if (operation == DW_OP_bregx)
		*value = read_register(frame, cursor_leb128(in, false));
	else
		return false;
	if (operation >= DW_OP_breg0)
		*value += cursor_leb128(in, true);
	return true;
}

/*
 * Supports the operations that are used for PLTs, realigned stacks, SVE frames and signals. The
 * stack starts with the CFA, which is of use only in the expression of a register.
 */
static uint64_t evaluate(struct frame *frame, const struct unwind_value *value)
{
	struct cursor in = cursor_of(bytes_of(value->operations, value->operations_size), false);
	uint64_t stack[UINT8_MAX + 1], *top = stack;

	*top = frame->cfa;
	do {
		uint8_t operation = cursor_u8(&in);

		if (produce(frame, &in, operation, top + 1)) {
			top++;
		} else if (operation == DW_OP_deref) {
			*top = read_memory(frame, *top);
		} else if (operation == DW_OP_plus_uconst) {
			*top += cursor_leb128(&in, false);
		} else if (top > stack) {
			top--;
			*top = combine(frame, operation, top[0], top[1]);
		} else {
			frame->failure = TRUNCATED_BAD_FRAME;
		}
	} while (cursor_left(&in));
	if (in.overrun)
		frame->failure = TRUNCATED_BAD_FRAME;
	return *top;
}

static NEVER_INLINE enum truncation step_by_any_rule(const struct unwind_target *target,
						     const struct unwind_rule *rule,
						     const struct stack_dump *stack,
						     struct unwind_registers *registers)
{
	struct frame frame = { .registers = registers,
			       .stack = stack,
			       .word_size = target->word_size };
	uint64_t restored[UNWIND_REGISTERS], known = registers->known | 1ULL << target->sp;
	uint64_t sp = registers->values[target->sp], caller_sp;
	uint64_t pc = registers->values[target->return_address];
	bool has_pc = target->return_address != target->pc && known >> target->return_address & 1;

	caller_sp = frame.cfa =
		UNLIKELY(rule->cfa.operations)
			? evaluate(&frame, &rule->cfa)
			: read_register(&frame, rule->cfa.target) + rule->cfa.offset;
	if (UNLIKELY(frame.failure))
		return frame.failure;
	for (size_t i = 0; i < rule->saved_count; i++) {
		const struct unwind_value *saved = &rule->saved[i];
		uint64_t value = UNLIKELY(saved->operations) ? evaluate(&frame, saved)
							     : frame.cfa + saved->offset;

		/* In an epilogue, a register whose slot is below the stack is restored already. */
		if (UNLIKELY(value < sp) && saved->is_loaded &&
		    saved->target != target->return_address)
			restored[i] = read_register(&frame, saved->target);
		else
			restored[i] = saved->is_loaded ? read_memory(&frame, value) : value;
		if (saved->target == target->return_address) {
			if (frame.failure)
				return frame.failure;
			pc = restored[i];
			has_pc = true;
		} else if (saved->target == target->sp) {
			caller_sp = restored[i];
		}
		known = (known & ~(1ULL << saved->target)) | (uint64_t)!frame.failure
								     << saved->target;
		frame.failure = NOT_TRUNCATED;
	}
	pc &= target->address_mask;
	/* Only a signal may change stacks. Any other step must move toward the root. */
	if (!has_pc ||
	    (rule->kind != RULE_SIGNAL &&
	     (caller_sp < sp || (caller_sp == sp && pc == registers->values[target->pc]))))
		return TRUNCATED_BAD_FRAME;
	for (size_t i = 0; i < rule->saved_count; i++)
		registers->values[rule->saved[i].target] = restored[i];
	registers->values[target->sp] = caller_sp;
	registers->values[target->pc] = pc;
	/* The call overwrote the caller's link register, so only its own rule can restore that. */
	if (rule->kind != RULE_SIGNAL && target->return_address != target->pc)
		known &= ~(1ULL << target->return_address);
	registers->known = known;
	return NOT_TRUNCATED;
}

enum truncation unwind_step(const struct unwind_target *target, const struct unwind_rule *rule,
			    const struct stack_dump *stack, struct unwind_registers *registers)
{
	uint64_t known = registers->known, *values = registers->values;
	uint64_t cfa = values[rule->cfa.target] + rule->cfa.offset, end = cfa - stack->address;

	/* In nearly every frame, all that was pushed lies between the stack pointer and the end. */
	if (UNLIKELY(!rule->pushed_size || !(known >> rule->cfa.target & 1) ||
		     end > stack->bytes.size || end < rule->pushed_size ||
		     cfa - rule->pushed_size < values[target->sp]))
		return step_by_any_rule(target, rule, stack, registers);
	for (size_t i = 0, count = rule->saved_count; i < count; i++) {
		struct unwind_value saved = rule->saved[i];

		values[saved.target] = load_u64(stack->bytes.data + end + saved.offset);
		known |= 1ULL << saved.target;
	}
	values[target->sp] = cfa;
	values[target->pc] = values[target->return_address] & target->address_mask;
	registers->known = (known & ~(1ULL << target->return_address)) | 1ULL << target->pc |
			   1ULL << target->sp;
	return NOT_TRUNCATED;
}

uint32_t unwind_pushed_size(const struct unwind_target *target, const struct unwind_rule *rule)
{
	bool has_return_address = false;
	int32_t lowest = 0;

	if (rule->kind != RULE_STEP || rule->cfa.operations ||
	    target->word_size != sizeof(uint64_t))
		return 0;
	for (size_t i = 0; i < rule->saved_count; i++) {
		const struct unwind_value *saved = &rule->saved[i];

		if (saved->operations || !saved->is_loaded || saved->target == target->sp ||
		    saved->offset > -target->word_size || saved->offset < -INT32_MAX)
			return 0;
		lowest = MIN(lowest, saved->offset);
		has_return_address |= saved->target == target->return_address;
	}
	return has_return_address ? -lowest : 0;
}

void unwind_recover_sp(const struct unwind_target *target, const struct unwind_rule *rule,
		       struct unwind_registers *registers)
{
	if (target != &unwind_arm64 || rule->cfa.operations || rule->cfa.target != ARM_SP)
		return;
	for (const struct unwind_value *saved = rule->saved;
	     saved < rule->saved + rule->saved_count; saved++)
		if (saved->target == ARM_FP && saved->is_loaded && !saved->operations)
			registers->values[ARM_SP] =
				registers->values[ARM_FP] - saved->offset - rule->cfa.offset;
}
