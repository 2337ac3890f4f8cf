/* What the kernel that this runs on says about itself. */
#pragma once

#include "base/build_id.h"

/* Of the running kernel or, given its name, of a loaded module. Empty if unknown. */
struct build_id running_kernel_build_id(const char *module);

/* What tells one boot of this machine from another, for the caller to free. NULL if unknown. */
char *running_kernel_boot_id(void);

/* This process's copy of the vDSO. Empty if there is none. */
struct bytes running_kernel_vdso(void);
