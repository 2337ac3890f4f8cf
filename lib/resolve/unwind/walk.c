#include "resolve/unwind/walk.h"

#include "base/cursor.h"
#include "event/registers.h"

enum { SIGNAL_FRAME_MAX = 32 * KIB };

bool stack_walk_load_registers(struct stack_walk *walk, struct bytes values, uint64_t mask)
{
	const struct unwind_target *target = walk->target;
	struct unwind_registers *registers = &walk->registers;
	struct cursor in = cursor_of(values, false);

	*registers = (struct unwind_registers){};
	for (; mask; mask &= mask - 1) {
		int number = target->from_sampled[__builtin_ctzll(mask)] - 1;
		uint64_t value = cursor_u64(&in);

		if (UNLIKELY(value == REGISTER_UNKNOWN))
			continue;
		if (number == UNWIND_VG) {
			registers->vector_granules = value;
		} else if (number >= 0 && !in.overrun) {
			registers->values[number] =
				target->word_size == sizeof(value) ? value : (uint32_t)value;
			registers->known |= 1ULL << number;
		}
	}
	walk->stack.address = registers->values[target->sp];
	return (registers->known >> target->sp & 1) && (registers->known >> target->pc & 1);
}

void stack_walk_start(struct stack_walk *walk, uint64_t address)
{
	walk->address = address;
	walk->rule = walk->find_rule(walk->context, address) ?: &missing_rule;
	walk->was_guessed = walk->is_on_other_stack = false;
}

/*
 * On arm64 a return address may have a signature in the bits that addresses do not use. Their
 * number depends on the kernel and is not recorded, so each is tried until the result is in code.
 */
static NEVER_INLINE const struct unwind_rule *remove_signature(const struct stack_walk *walk,
							       uint64_t *pc, unsigned step_back)
{
	static const uint8_t address_bits[] = { 47, 42, 39 };
	const struct unwind_rule *rule = NULL;

	for (size_t i = 0; !rule && i < COUNT_OF(address_bits); i++) {
		*pc %= 1ULL << address_bits[i];
		rule = walk->find_rule(walk->context, *pc - step_back);
	}
	return rule;
}

static inline bool stop(struct stack_walk *walk, enum truncation truncation)
{
	walk->truncation = truncation;
	return false;
}

/* Why a frame returns to an address that is in code, but after no call. */
static NEVER_INLINE enum truncation judge_return_without_call(const struct stack_walk *walk,
							      uint64_t pc)
{
	const struct unwind_rule *rule = walk->find_rule(walk->context, pc);

	return rule && rule->can_end_coroutine ? TRUNCATED_OTHER_STACK : TRUNCATED_BAD_FRAME;
}

static inline bool follow_rule(struct stack_walk *walk)
{
	/* A signal frame holds the interrupted instruction's address, not a return address. */
	bool is_return = walk->rule->kind != RULE_SIGNAL;
	uint64_t *pc = &walk->registers.values[walk->target->pc];
	uint64_t *sp = &walk->registers.values[walk->target->sp], callee_sp = *sp;
	enum truncation truncation =
		unwind_step(walk->target, walk->rule, &walk->stack, &walk->registers);

	if (UNLIKELY(truncation || !*pc))
		return stop(walk, truncation);
	const struct unwind_rule *caller = walk->find_rule(walk->context, *pc - is_return);

	if (UNLIKELY(!caller) && walk->target == &unwind_arm64)
		caller = remove_signature(walk, pc, is_return);
	if (UNLIKELY(!caller))
		return stop(walk, TRUNCATED_BAD_FRAME);
	if (UNLIKELY(is_return && caller->is_not_a_call))
		return stop(walk, judge_return_without_call(walk, *pc));
	/* Without sigaltstack(2), only the signal frame lies between the two stack pointers. */
	if (UNLIKELY(!is_return) && *sp - callee_sp > SIGNAL_FRAME_MAX)
		walk->is_on_other_stack = true;
	walk->was_guessed = walk->rule->kind == RULE_GUESS;
	walk->address = *pc - is_return;
	walk->rule = caller;
	/* A handler returns to the first byte of a trampoline, and not to the end of a call. */
	if (UNLIKELY(caller->kind == RULE_SIGNAL))
		walk->find_rule(walk->context, walk->address = *pc);
	return true;
}

static NEVER_INLINE bool follow_frame_pointer(struct stack_walk *walk)
{
	struct unwind_registers before = walk->registers;

	/* A chain of frame pointers ends in 0. */
	if (walk->was_guessed && !before.values[walk->target->fp])
		return stop(walk, NOT_TRUNCATED);
	if (follow_rule(walk))
		return true;
	walk->registers = before;
	return walk->truncation == TRUNCATED_BAD_FRAME || !walk->truncation
		       ? stop(walk, TRUNCATED_NO_CFI)
		       : false;
}

/*
 * Of a sleeping thread only the stack pointer and the program counter are known. The frame pointer
 * is then as far up as the prologue has put it, or a little further if arguments were pushed.
 */
static NEVER_INLINE void recover_frame_pointer(struct stack_walk *walk)
{
	enum { ALIGNMENT = 16, PLACES = 3 };
	uint64_t sp = walk->registers.values[walk->target->sp];
	uint64_t fp = ALIGN_UP(sp + walk->rule->frame_size - walk->rule->cfa.offset, ALIGNMENT);

	for (int place = 0; walk->rule->frame_size && place < PLACES; place++, fp += ALIGNMENT) {
		struct cursor record = cursor_of(walk->stack.bytes, false);

		cursor_skip(&record, fp - walk->stack.address + sizeof(uint64_t));
		const struct unwind_rule *caller =
			walk->find_rule(walk->context, cursor_u64(&record) - 1);

		/* Beyond the dump, the step fails and says so. */
		if (record.overrun || (caller && !caller->is_not_a_call)) {
			walk->registers.values[walk->target->fp] = fp;
			walk->registers.known |= 1ULL << walk->target->fp;
			return;
		}
	}
}

bool stack_walk_step(struct stack_walk *walk)
{
	switch (walk->rule->kind) {
	case RULE_STEP:
	case RULE_SIGNAL:
		if (UNLIKELY(walk->was_guessed))
			unwind_recover_sp(walk->target, walk->rule, &walk->registers);
		if (UNLIKELY(!(walk->registers.known >> walk->target->fp & 1)))
			recover_frame_pointer(walk);
		return follow_rule(walk);
	case RULE_GUESS:
		return follow_frame_pointer(walk);
	case RULE_ROOT:
		return stop(walk, NOT_TRUNCATED);
	case RULE_OTHER_STACK:
		return stop(walk, TRUNCATED_OTHER_STACK);
	default:
		return stop(walk, TRUNCATED_NO_CFI);
	}
}

const uint8_t *stack_walk_prefetch(const struct stack_walk *walk)
{
	const struct unwind_rule *rule = walk->rule;

	if (!rule->pushed_size)
		return NULL;
	uint64_t end =
		walk->registers.values[rule->cfa.target] + rule->cfa.offset - walk->stack.address;

	if (end > walk->stack.bytes.size || end < rule->pushed_size)
		return NULL;
	/* The return address has the highest number of the registers that are usually saved. */
	const uint8_t *slot =
		walk->stack.bytes.data + end + rule->saved[rule->saved_count - 1].offset;

	PREFETCH(slot, 0);
	PREFETCH(walk->stack.bytes.data, end - rule->pushed_size);
	return slot;
}

enum truncation stack_walk_verdict(const struct stack_walk *walk, size_t requested_size)
{
	/* The kernel copies less than that only if the stack ends or the record is full. */
	bool is_full = walk->stack.bytes.size >= MIN(requested_size, 60 * KIB);

	if (walk->truncation && walk->is_on_other_stack)
		return TRUNCATED_SIGNAL_STACK;
	return walk->truncation == TRUNCATED_DUMP_FULL && !is_full ? TRUNCATED_BAD_FRAME
								   : walk->truncation;
}
