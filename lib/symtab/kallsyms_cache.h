/*
 * The kernel takes 35 ms and more to list its symbols, which is as long as a million samples take.
 * Those of its image stay the same until the next boot, so a private copy of them is kept in the
 * user's cache directory. The copy only saves time: it is used when the kernel would say the same.
 */
#pragma once

#include "symtab/kallsyms.h"

/* Fills an empty list, if there is an intact copy for this boot and this user. */
bool kallsyms_cache_load(struct kallsyms *image);

/* Takes all of /proc/kallsyms. Does nothing where there is no cache directory to write to. */
void kallsyms_cache_store(const struct kallsyms *symbols);
