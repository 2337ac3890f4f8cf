/* The types of a function's integer arguments and of its result, from DWARF or from BTF. */
#pragma once

#include "fields.h"
#include "program.h"

struct btf;

enum { GO_X86_REGISTERS = 9 }; /* how many integer arguments Go passes in registers on x86-64 */

struct prototype_argument {
	const char *type;	 /* as tracefs spells it */
	const char *in_register; /* on 32-bit x86, the register that holds it; or NULL */
	unsigned stack_offset;	 /* and otherwise its distance from the first argument */
};

/*
 * The arguments are those that are passed as integers, in the order of the ABI's registers. A
 * zeroed prototype says that nothing is known.
 */
struct prototype {
	struct prototype_argument arguments[ARGUMENTS_MAX];
	unsigned count;
	bool has_all_arguments; /* otherwise more may follow, of unknown types */
	const char *result;	/* NULL if it is unknown, or there is none */
	bool has_no_result;	/* it returns nothing in an integer register */
};

struct prototype prototype_from_dwarf(struct program *program, uint64_t entry);

/* The running kernel's types. NULL, which the other two accept, if it or this build has no BTF. */
struct btf *kernel_btf_load(void);
void kernel_btf_free(struct btf *btf);
struct prototype prototype_from_btf(const struct btf *btf, const char *function);
