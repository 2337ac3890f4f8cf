#include "event/registers.h"

#include <sys/auxv.h>
#include <sys/utsname.h>

enum architecture architecture_of(const char *machine)
{
	struct utsname here;

	if (!machine)
		machine = uname(&here) ? "" : here.machine;
	if (starts_with(machine, "x86") || (machine[0] == 'i' && ends_with(machine, "86")))
		return ARCH_X86;
	if (starts_with(machine, "aarch64") || starts_with(machine, "arm64"))
		return ARCH_ARM64;
	return starts_with(machine, "arm") ? ARCH_ARM : ARCH_OTHER;
}

uint64_t native_vector_length_mask(void)
{
#ifdef __aarch64__
	return getauxval(AT_HWCAP) & HWCAP_SVE ? REGISTER_MASK_VG : 0;
#else
	return 0;
#endif
}

const char *register_name(enum architecture architecture, unsigned number)
{
	/* clang-format off */
	static const char *const names[][64] = {
		[ARCH_X86] = {
			"AX", "BX", "CX", "DX", "SI", "DI", "BP", "SP", "IP", "FLAGS", "CS", "SS",
			"DS", "ES", "FS", "GS", "R8", "R9", "R10", "R11", "R12", "R13", "R14", "R15",
		},
		[ARCH_ARM64] = {
			"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", "x8", "x9", "x10", "x11",
			"x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21", "x22",
			"x23", "x24", "x25", "x26", "x27", "x28", "x29", "lr", "sp", "pc",
			[46] = "vg",
		},
		[ARCH_ARM] = {
			"r0", "r1", "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "fp",
			"ip", "sp", "lr", "pc",
		},
	};
	/* clang-format on */

	return number < 64 ? names[architecture][number] : NULL;
}
