/* The kernel's symbols, from /proc/kallsyms or a copy of it, and the running kernel's identity. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "base/build_id.h"
#include "symtab/table.h"

#define PROC_KALLSYMS "/proc/kallsyms"

/* Adds the symbols in `text`. Lines that name none are passed over. */
void kallsyms_parse(struct symbol_table *table, struct bytes text);

/*
 * Fills and finishes an empty table. False, with errno set, if the file cannot be read. The table
 * stays empty if the kernel hides the addresses from this user. The kernel takes some 30 ms to
 * list its symbols, so another thread may give up on them by setting `stop`, if there is one.
 * `whole`, if there is one, gets the text.
 */
bool kallsyms_load(struct symbol_table *table, const char *path, const atomic_bool *stop,
		   struct buffer *whole);

/* Of the running kernel or, given its name, of a loaded module. Empty if unknown. */
struct build_id running_kernel_build_id(const char *module);

/* What tells one boot of this machine from another, for the caller to free. NULL if unknown. */
char *running_kernel_boot_id(void);

/* This process's copy of the vDSO. Empty if there is none. */
struct bytes running_kernel_vdso(void);
