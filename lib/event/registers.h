/* The registers that a sample can carry, in the kernel's numbering for each architecture. */
#pragma once

#include "base/util.h"

enum architecture { ARCH_OTHER, ARCH_X86, ARCH_ARM64, ARCH_ARM };

/* From what `uname -m` prints. NULL, where a recording does not say, stands for this machine. */
enum architecture architecture_of(const char *machine);

/* arm64's vector length, on which the size of a frame with SVE registers depends. */
#define REGISTER_MASK_VG (UINT64_C(1) << 46)

/* REGISTER_MASK_VG if this machine has that register, or else 0. */
uint64_t native_vector_length_mask(void);

/* perf's name for a register, or NULL. */
const char *register_name(enum architecture architecture, unsigned number);

/* pfx-record gives this value to the registers that it cannot read from a sleeping thread. */
#define REGISTER_UNKNOWN UINT64_C(0x6e776f6e6b6e75ff) /* "\xffunknown" */
