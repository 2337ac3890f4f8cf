/*
 * A binary's CFI (call frame information), from .eh_frame or .debug_frame. It has an entry (FDE)
 * for each function, whose program says how the frame changes from one instruction to the next.
 *
 * libdw keeps each entry that it reads in a search tree, and allocates each row. Here a look-up
 * changes and allocates nothing, so threads can share the CFI.
 */
#pragma once

#include "resolve/unwind/rule.h"
#include "symtab/elf.h"

struct cfi;

/* The file must outlive the result, which is empty if there is no such section. */
struct cfi *cfi_from_eh_frame(const struct elf_file *file);
/* So must `section`. Code below `first_code` was discarded by the linker, and is left out. */
struct cfi *cfi_from_debug_frame(const struct elf_file *file, struct bytes section,
				 uint64_t first_code);
/* For generated 64-bit code, whose .eh_frame is at `address`. The bytes outlive the result. */
struct cfi *cfi_from_memory(struct bytes eh_frame, uint64_t address);
void cfi_destroy(struct cfi *cfi);

/* The start of the function that holds a linked address, or 0. */
uint64_t cfi_function_start(const struct cfi *cfi, uint64_t address);
/* The start of the first function after it, or UINT64_MAX. */
uint64_t cfi_next_function(const struct cfi *cfi, uint64_t address);

/* How to find the caller's registers. Expressions last as long as the CFI. */
struct cfi_frame {
	struct unwind_value cfa;
	/* These have a bit for each register. One that is in neither has not changed. */
	uint64_t saved, undefined;
	struct unwind_value registers[UNWIND_REGISTERS]; /* only those in `saved` are set */
};

/* A stretch of code in which the frame stays the same. */
struct cfi_row {
	uint64_t start, end;
	uint64_t return_address; /* the number of the register that holds it */
	bool is_signal;
	struct cfi_frame frame;
};

/* False if no entry covers the linked address, or if it is damaged. */
bool cfi_find_row(const struct cfi *cfi, uint64_t address, struct cfi_row *row);
