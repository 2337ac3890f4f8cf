/*
 * The kernel takes 35 ms and more to list its symbols, which is as long as a million samples take.
 * Those of its image stay the same until the next boot, so a private copy of them is kept in the
 * user's cache folder. The copy only saves time: it is used when the kernel would say the same.
 */
#pragma once

#include "base/util.h"

/* The path of a copy that is good for this boot and this user, for the caller to free. Or NULL. */
char *kernel_cache_find(void);

/* Takes all of /proc/kallsyms. Does nothing where there is no cache folder to write to. */
void kernel_cache_store(struct bytes kallsyms);
