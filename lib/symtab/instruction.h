/*
 * Decodes machine instructions just far enough to follow a function's control flow. Zydis would do
 * for x86, but the recorder must link statically, and distributions ship no static build of it.
 * tests/unit/instructions.c compares these decoders with objdump.
 */
#pragma once

#include "base/util.h"

enum instruction_kind {
	INSTRUCTION_UNKNOWN, /* invalid, truncated, or of a kind that compilers do not emit */
	INSTRUCTION_PLAIN,   /* continues with the next one */
	INSTRUCTION_PADDING, /* the same, for what fills the space between blocks of code */
	INSTRUCTION_TRAP,    /* never continues */
	INSTRUCTION_CALL,
	INSTRUCTION_JUMP,
	INSTRUCTION_BRANCH, /* a conditional jump */
	INSTRUCTION_RETURN,
};

enum { NO_REGISTER = -1 };

struct instruction {
	enum instruction_kind kind;
	unsigned size;
	uint64_t target;	   /* of a call, a jump or a branch; 0 if it is indirect */
	uint64_t reference;	   /* an address that an operand may name, or 0 */
	unsigned literal_size;	   /* on arm64, how many bytes it loads from `reference` */
	bool is_indexed;	   /* `reference` is the start of a table */
	int jump_register;	   /* holds the target of an indirect jump */
	int written_register;	   /* is known only for moves, loads and additions */
	bool is_sum;		   /* `written_register` gets a sum, as a switch's target does */
	bool switches_stack;	   /* it loads the stack pointer, as coroutines do */
	bool is_refused_by_kernel; /* a return that no uprobe can be put on */
};

/* `code` runs from the instruction, which is at `address`, to the end of what may be read. */
struct instruction decode_x86(struct bytes code, uint64_t address, bool is_64_bit);
struct instruction decode_arm64(struct bytes code, uint64_t address);
