/*
 * The unwinder's core: it steps from frame to frame through one stack, given the registers, a copy
 * of the stack, and a way to get the CFI rule for an address. It allocates nothing and keeps no
 * state of its own, so any number of threads can walk at once.
 *
 *	struct stack_walk walk = { .target = ..., .stack.bytes = ..., .find_rule = ..., ... };
 *
 *	if (stack_walk_load_registers(&walk, sampled, mask)) {
 *		stack_walk_start(&walk, walk.registers.values[walk.target->pc]);
 *		do
 *			add_frame(walk.address);
 *		while (stack_walk_step(&walk));
 *	}
 *
 * A caller is reported only if it can be right. Otherwise the walk ends, and `truncation` says why.
 */
#pragma once

#include "resolve/unwind/rule.h"

/*
 * Returns the rule for the code at an address, or NULL if the process has no code there. When a
 * walk starts or steps, its last call was for the frame that it arrived at, so the finder can keep
 * whatever else it learned about that address.
 */
typedef const struct unwind_rule *rule_finder(void *context, uint64_t address);

struct stack_walk {
	/* The caller sets these. */
	const struct unwind_target *target;
	struct stack_dump stack;
	rule_finder *find_rule;
	void *context;

	/* These describe the current frame. */
	struct unwind_registers registers;
	uint64_t address; /* of its instruction; for a caller, that is the last byte of the call */
	const struct unwind_rule *rule;
	bool was_guessed;	/* it was reached by the frame pointer, without CFI */
	bool is_on_other_stack; /* a signal frame has led away from the stack that was dumped */

	enum truncation truncation; /* why the last step failed; NOT_TRUNCATED at the root */
};

/*
 * Sets the registers and the stack's address from the values in a sample, which has one for each
 * bit of attr.sample_regs_user. Registers that the sample lacks are unknown. Returns false if the
 * stack pointer or the program counter is among them.
 */
bool stack_walk_load_registers(struct stack_walk *walk, struct bytes values, uint64_t mask);

/* Makes the frame at `address`, which the registers belong to, the current one. */
void stack_walk_start(struct stack_walk *walk, uint64_t address);

/*
 * Moves to the caller. Returns false at the end of the stack. After TRUNCATED_NO_CFI the
 * registers are still those of the current frame, so that a walk with more CFI can resume there.
 */
bool stack_walk_step(struct stack_walk *walk);

/*
 * Starts to fetch the memory that the next step needs. Returns where in the dump that step is
 * likely to find a 64-bit return address, or NULL.
 */
const uint8_t *stack_walk_prefetch(const struct stack_walk *walk);

/* Why a walk has ended, given attr.sample_stack_user: a larger dump does not always help. */
enum truncation stack_walk_verdict(const struct stack_walk *walk, size_t requested_size);
