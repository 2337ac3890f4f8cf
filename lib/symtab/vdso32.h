/*
 * The running kernel's vDSO for 32-bit x86 programs, through which they make every system call. A
 * 64-bit process has another, and no file holds it.
 */
#pragma once

#include "symtab/elf.h"

/* NULL if the kernel has none, or was built without CONFIG_CHECKPOINT_RESTORE. */
struct elf_file *vdso32_open(void);
