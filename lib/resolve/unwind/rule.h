/*
 * An unwind rule says how to get from a frame's registers to its caller's. It is one row of a
 * binary's CFI (call frame information) in a compact form, or a stand-in for code that has no CFI.
 * Rules never change once they are made, so threads can share them. Equal ones are found by their
 * bytes, so these structs have no padding.
 */
#pragma once

#include "event/sample.h"

enum {
	UNWIND_REGISTERS = 33,
	UNWIND_VG = 46, /* DWARF's number for arm64's vector length, which SVE frames depend on */
};

/* An architecture. Its registers are in DWARF's numbering. */
struct unwind_target {
	uint16_t machine; /* as in an ELF header */
	uint8_t abi;	  /* a PERF_SAMPLE_REGS_ABI_ constant */
	uint8_t word_size;
	uint8_t pc, sp, fp;
	uint8_t return_address;	 /* the column of the CFI that holds it */
	uint8_t register_count;	 /* of those that the CFI can restore */
	uint8_t entry_cfa;	 /* the distance from the stack pointer to the CFA after a call */
	uint64_t address_mask;	 /* removes most of a signature from a return address */
	int8_t from_sampled[64]; /* for each of the kernel's numbers: DWARF's plus one, or 0 */
};

extern const struct unwind_target unwind_x86_64, unwind_i386, unwind_arm64;

/*
 * The target for a sample's registers, on a host whose own is given. If that host's 32-bit programs
 * cannot be unwound, the result has another `abi`, and serves only to load the registers.
 */
static inline const struct unwind_target *unwind_target_for_abi(const struct unwind_target *host,
								uint64_t abi)
{
	return host == &unwind_x86_64 && abi == PERF_SAMPLE_REGS_ABI_32 ? &unwind_i386 : host;
}

struct unwind_registers {
	uint64_t known; /* a bit for each of `values` */
	uint64_t values[UNWIND_REGISTERS];
	uint64_t vector_granules; /* VG, which is the same in every frame; 0 if it is unknown */
};

/* A copy of a stack, and the address that it starts at. */
struct stack_dump {
	struct bytes bytes;
	uint64_t address;
};

/* Either a base plus an offset or, if there are operations, a DWARF expression. */
struct unwind_value {
	int32_t offset;
	uint8_t target; /* the register that it restores; for the CFA, the one that is its base */
	bool is_loaded; /* it is an address, and the register was saved there */
	uint16_t operations_size;
	const uint8_t *operations; /* as the CFI has them */
};

struct unwind_rule {
	enum rule_kind {
		RULE_STEP,
		RULE_SIGNAL, /* a step to an interrupted instruction, not to a return address */
		RULE_GUESS,  /* no CFI covers this code, so the step is by the frame pointer */
		RULE_ROOT,   /* there is no caller */
		RULE_OTHER_STACK, /* the code has changed stacks, and its CFI does not say so */
		RULE_MISSING,	  /* the binary was not found */
	} kind;
	bool is_not_a_call;   /* no call ends with this byte, so the next is no return address */
	bool starts_function; /* see code_starts_function() */
	/* A coroutine's first function can be made to return here, though nothing has called it. */
	bool can_end_coroutine;
	uint8_t saved_count;
	/*
	 * If this is not 0, there are no expressions, and the return address and any other
	 * registers were pushed within so many bytes below the CFA. That allows a quicker step.
	 */
	uint32_t pushed_size;
	/* If the CFA is based on the frame pointer: its distance from the stack pointer, or 0. */
	uint32_t frame_size;
	struct unwind_value cfa; /* the canonical frame address: the caller's stack pointer */
	const struct unwind_value *saved; /* based on the CFA */
};

extern const struct unwind_rule missing_rule;

/* For code without CFI that keeps a frame pointer. */
const struct unwind_rule *frame_pointer_rule(const struct unwind_target *target);
/* For code without CFI that has set up no frame, but has pushed this many words. */
const struct unwind_rule *frameless_rule(const struct unwind_target *target, unsigned pushed);

/* For the code `within` bytes into one of the stubs by which CPython shows its functions. */
const struct unwind_rule *python_stub_rule(const struct unwind_target *target, uint64_t size,
					   uint64_t within);

/*
 * Whether the frame pointer points to this frame's own record, which holds its return address. If
 * not, a chain of frame pointers skips its caller.
 */
bool unwind_has_frame_record(const struct unwind_target *target, const struct unwind_rule *rule,
			     const struct unwind_registers *registers);

/*
 * Replaces the registers with the caller's, whose pc is 0 if there is none. On failure they stay as
 * they are, and TRUNCATED_DUMP_FULL means that the step needed memory beyond the dump.
 */
enum truncation unwind_step(const struct unwind_target *target, const struct unwind_rule *rule,
			    const struct stack_dump *stack, struct unwind_registers *registers);

/* Works out a rule's `pushed_size` from its other fields. */
uint32_t unwind_pushed_size(const struct unwind_target *target, const struct unwind_rule *rule);

/*
 * On arm64 a frame's record may lie anywhere in it, so a step by the frame pointer leaves the stack
 * pointer unknown. This works it out from the caller's own rule.
 */
void unwind_recover_sp(const struct unwind_target *target, const struct unwind_rule *rule,
		       struct unwind_registers *registers);
