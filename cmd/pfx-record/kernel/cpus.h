/* The CPUs of this machine, as sysfs lists them. Both functions add to a sorted list. */
#pragma once

#include "base/cpu_list.h"

void cpus_add_online(u32_vec *cpus);
/* The CPUs that are online, and those that are plugged in and could be brought online. */
void cpus_add_present(u32_vec *cpus);
