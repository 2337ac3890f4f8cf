/* Lists of CPUs, as sysfs and -C spell them: "0-3,8". */
#pragma once

#include "base/error.h"
#include "base/vec.h"

enum { CPUS_MAX = 1 << 15 };

/* An option_parser that adds to a u32_vec, which it keeps sorted and free of repeats. */
struct error *cpu_list_parse(void *cpus, const char *text);

bool cpu_list_has(const u32_vec *cpus, uint32_t cpu);
