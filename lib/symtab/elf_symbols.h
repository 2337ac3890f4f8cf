/* The symbols of an ELF file, at their linked addresses. Names point into the open file. */
#pragma once

#include "symtab/elf.h"
#include "symtab/table.h"

/* Adds those of the SHT_SYMTAB or the SHT_DYNSYM. False if the file has no such section. */
bool elf_add_symbols(const struct elf_file *file, uint32_t section_type,
		     struct symbol_table *table);

/* The same section, to be read in any order. NULL stands for one that is missing. */
struct symbol_section *symbol_section_open(const struct elf_file *file, uint32_t section_type);
void symbol_section_close(struct symbol_section *section);
size_t symbol_section_count(const struct symbol_section *section);
void symbol_section_prefetch(const struct symbol_section *section, size_t index);
/* False if the entry names neither code nor data. */
bool symbol_section_read(const struct symbol_section *section, size_t index,
			 struct table_symbol *result);
/* A quicker look, for going through them in order. It passes some entries that the above rejects.
 */
bool symbol_section_place(const struct symbol_section *section, size_t index, uint64_t *start,
			  bool *is_unsized);

/* A finished table of the stubs through which the file calls others. `find` has its symbols. */
struct symbol_table elf_plt_symbols(const struct elf_file *file, symbol_finder *find,
				    void *context);
