/*
 * The DWARF of a kernel module. That is an object file, so its sections have no addresses, and its
 * DWARF refers to them through relocations. Here each section gets an address far from the others'.
 */
#pragma once

#include "base/map.h"
#include "symtab/elf.h"

/*
 * Applies the file's relocations for one section to an inflated copy of that section. False if they
 * are damaged, or for an architecture other than x86-64 and arm64.
 */
bool relocate_section(const struct elf_file *file, size_t section_index, void *contents,
		      size_t size);

/* Fills a map for relocated_address(). */
void relocated_functions_list(const struct elf_file *file, struct map *functions);

/*
 * The address in the relocated DWARF of a place within a function. The kernel arranges a module's
 * sections as it sees fit, so only the name identifies that. The result is 0 if several functions
 * have the name, or none that is as long.
 */
uint64_t relocated_address(const struct elf_file *file, const struct map *functions,
			   const char *name, uint64_t within);
