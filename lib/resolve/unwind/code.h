/*
 * What the unwinder reads from machine code, where CFI is absent or cannot be trusted. It matches a
 * few byte patterns of x86 and arm64.
 */
#pragma once

#include "base/util.h"

/* A position in a binary. */
struct code {
	uint16_t machine; /* EM_X86_64, EM_386 or EM_AARCH64 */
	struct bytes file;
	uint64_t offset;
};

/* Has the CPU fetch the bytes that these functions read, while it does other work. */
void code_prefetch(struct code code);

/*
 * Whether the next byte can be a return address: a call ends with this one, or the next starts one
 * of the trampolines that kernels and runtimes make functions return to.
 */
bool code_ends_call(struct code code);

/* Whether the next byte starts one of the trampolines that 32-bit x86 signal handlers return to. */
bool code_precedes_i386_sigreturn(struct code code);

/* Whether this starts the code that glibc's or Boost's coroutines return to when they end. */
bool code_starts_coroutine_exit(struct code code);

/*
 * The number of bytes back to the end of the nearest instruction that gives the stack pointer a
 * value that is not a fixed distance from its old one. SIZE_MAX if there is none nearby.
 */
size_t code_distance_to_sp_load(struct code code);

/*
 * On x86, the bytes of such a load can also be a part of another instruction's operand. This
 * tells which it is, by decoding the `size` bytes from an instruction's start to the load's end. In
 * doubt, it is a load.
 */
bool code_ends_in_sp_load(struct code code, size_t size);

/*
 * Whether a function that keeps a frame pointer has not yet set it up here, or has already taken
 * it down. `pushed` is then the number of words on top of the return address.
 */
bool code_is_outside_frame(struct code code, unsigned *pushed);

/* Whether this is an x86 instruction by which the kernel recognizes a function's entry. */
bool code_starts_function(struct code code);

/*
 * For a place in an x86-64 function that keeps a frame pointer: how far its prologue lowers the
 * stack pointer beyond the registers that it saves. False if that varies, as with alloca().
 */
bool code_find_size_of_locals(struct code code, uint32_t *size);

/*
 * The number of words that a PLT stub has pushed, `within` bytes into its section. The section
 * .plt starts with a header that calls the dynamic loader.
 */
unsigned code_pushed_in_plt(struct code code, uint64_t within, bool has_header);
