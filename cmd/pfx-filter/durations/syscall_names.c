#include "syscall_names.h"

#include <seccomp.h>

#include "event/registers.h"

enum { X32_SYSCALL_BIT = 1 << 30 };

/* Every process has a vDSO, and only that of a 32-bit process is below 4 GiB. */
static bool is_32_bit(const struct process *process)
{
	const struct mapping *mapping = NULL;

	while ((mapping = space_next(&process->space, mapping)) && mapping->start <= UINT32_MAX)
		if (mapping->module->kind == MODULE_VDSO)
			return true;
	return false;
}

static uint32_t architecture_token(const char *machine, bool is_narrow)
{
	switch (architecture_of(machine)) {
	case ARCH_X86:
		return is_narrow ? SCMP_ARCH_X86 : SCMP_ARCH_X86_64;
	case ARCH_ARM64:
	case ARCH_ARM:
		return is_narrow ? SCMP_ARCH_ARM : SCMP_ARCH_AARCH64;
	default:
		break;
	}
	uint32_t token = machine ? seccomp_arch_resolve_name(machine) : seccomp_arch_native();

	return !is_narrow		  ? token
	       : token == SCMP_ARCH_S390X ? SCMP_ARCH_S390
	       : token == SCMP_ARCH_PPC64 ? SCMP_ARCH_PPC
					  : token;
}

struct syscall_abi syscall_abi_of(const struct host *host, const struct process *process)
{
	static const char *const with_own_errors[] = { "alpha", "mips", "parisc", "sparc" };
	struct syscall_abi abi = {
		.architecture = architecture_token(
			host->architecture, (host->flags & HOST_32_BIT) || is_32_bit(process)),
		.has_generic_errors = true,
	};

	for (size_t i = 0; host->architecture && i < COUNT_OF(with_own_errors); i++)
		abi.has_generic_errors &= !starts_with(host->architecture, with_own_errors[i]);
	return abi;
}

void syscall_names_release(struct syscall_names *names)
{
	for (struct map_entry *entry = NULL; (entry = map_next(&names->by_number, entry));)
		free(entry->pointer);
	map_release(&names->by_number);
}

const char *syscall_name(struct syscall_names *names, struct syscall_abi abi, int64_t number)
{
	char *name = map_get_pointer(&names->by_number, abi.architecture, number);

	/* Negative numbers are libseccomp's own, for the calls that an architecture lacks. */
	if (LIKELY(name) || !abi.architecture || number < 0 || number > INT32_MAX)
		return name;
	bool is_x32 = (abi.architecture == SCMP_ARCH_X86 || abi.architecture == SCMP_ARCH_X86_64) &&
		      (number & X32_SYSCALL_BIT);

	name = seccomp_syscall_resolve_num_arch(is_x32 ? SCMP_ARCH_X32 : abi.architecture,
						(int)number);
	if (name)
		map_put_pointer(&names->by_number, abi.architecture, number, name);
	return name;
}

const char *error_name(struct syscall_abi abi, uint64_t number)
{
	enum { LAST_UNIVERSAL = 34, FIRST_INTERNAL = 512 };
	static const char *const names[] = {
#include "errno_names.h"
		/* The kernel keeps these from programs and their headers, but not from tracers. */
		[FIRST_INTERNAL] = "ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND", "ENOIOCTLCMD",
		"ERESTART_RESTARTBLOCK",
	};
	bool is_shared = number <= LAST_UNIVERSAL || number >= FIRST_INTERNAL;

	return number < COUNT_OF(names) && (abi.has_generic_errors || is_shared) ? names[number]
										 : NULL;
}
