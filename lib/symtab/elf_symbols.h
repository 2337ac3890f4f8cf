/* The symbols of an ELF file, at their linked addresses. Names point into the open file. */
#pragma once

#include "symtab/elf.h"
#include "symtab/table.h"

/* Adds those of the SHT_SYMTAB or the SHT_DYNSYM. False if the file has no such section. */
bool elf_add_symbols(const struct elf_file *file, uint32_t section_type,
		     struct symbol_table *table);

/*
 * The same in two steps, for which a missing section is NULL. The second takes the time and frees
 * the section. It only reads the file, so another thread can use that meanwhile.
 */
struct symbol_section *symbol_section_open(const struct elf_file *file, uint32_t section_type);
bool symbol_section_move(struct symbol_section *section, struct symbol_table *table);
/* About how many symbols it has. */
size_t symbol_section_count(const struct symbol_section *section);

/*
 * Ends each unsized symbol where the CFI says that another function starts. Otherwise it would
 * name the functions after it that have no symbol, as after `strip` or `strip -x`.
 */
void elf_bound_unsized_symbols(const struct elf_file *file, struct symbol_table *table);

/* Adds the stubs through which the file calls other files, to a finished table. */
void elf_add_plt_symbols(const struct elf_file *file, struct symbol_table *table);
