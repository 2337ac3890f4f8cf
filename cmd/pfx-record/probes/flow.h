/*
 * The control flow of one function, read from its machine code: how it is left, and what it calls.
 *
 * A probe on a byte that does not start an instruction would corrupt the program. So the code is
 * followed from the entry, and anything doubtful is reported as a problem rather than guessed.
 */
#pragma once

#include "program.h"

struct tail_call {
	uint64_t address;
	uint64_t target; /* 0 if it is indirect */
	bool is_conditional;
};

struct flow {
	const char *problem; /* why the rest cannot be relied on, as in "it has ..."; or NULL */
	u64_vec returns;     /* the addresses of its return instructions */
	VEC(struct tail_call) tail_calls;
	u64_vec callees; /* the targets of its calls; 0 for an indirect one */
	bool switches_stack;
	bool has_refused_return; /* the kernel cannot put a probe on one of `returns` */
};

/* Reads the function that is entered at an address, along with its cold parts. */
struct flow flow_read(struct program *program, uint64_t entry);
void flow_release(struct flow *flow);

/* Whether an address is known to lie inside an instruction, after its first byte. */
bool flow_splits_instruction(struct program *program, uint64_t address);

/*
 * A Go function that has too little stack grows it and then starts again. Returns the first
 * instruction after that check, which runs once for each call and still sees the entry's registers.
 */
uint64_t flow_skip_go_stack_check(struct program *program, uint64_t entry);
