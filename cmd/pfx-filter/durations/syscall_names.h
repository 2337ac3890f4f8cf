/* The names of system calls and of their errors, on the architecture of a recording. */
#pragma once

#include "machine/machine.h"

/* One numbering of system calls. A zeroed one has no names. */
struct syscall_abi {
	uint32_t architecture;	 /* libseccomp's token, or 0 if it has none */
	bool has_generic_errors; /* they are numbered as in <asm-generic/errno.h> */
};

/* The numbering that a process uses now. Its mappings tell whether it runs a 32-bit program. */
struct syscall_abi syscall_abi_of(const struct host *host, const struct process *process);

/* The names that have been looked up. A zeroed one is empty. */
struct syscall_names {
	struct map by_number;
};

void syscall_names_release(struct syscall_names *names);

/* NULL if the number is unknown. The name lasts as long as `names`. */
const char *syscall_name(struct syscall_names *names, struct syscall_abi abi, int64_t number);

/* Whether the value that a system call returned is the negative of an error's number. */
static inline bool syscall_failed(int64_t result)
{
	return result < 0 && result >= -4095;
}

/* "ENOENT", or NULL if the number is unknown. */
const char *error_name(struct syscall_abi abi, uint64_t number);
