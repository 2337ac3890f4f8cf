/* The registers that a sample can carry, in the kernel's numbering for each architecture. */
#pragma once

#include "base/util.h"

enum architecture {
	ARCH_OTHER,
	ARCH_X86,
	ARCH_ARM64,
	ARCH_ARM
};

/* From what `uname -m` prints. NULL, where a recording does not say, stands for this machine. */
enum architecture architecture_of(const char *machine);

/* perf's name for a register, or NULL. */
const char *register_name(enum architecture architecture, unsigned number);
