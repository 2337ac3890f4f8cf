/* Tables of the addresses that belong to units, functions or inlined calls. */
#pragma once

#include "base/vec.h"
#include "resolve/dwarf/aranges.h"
#include "resolve/dwarf/file.h"

struct code_range {
	uint64_t start, end;
	uint32_t owner; /* an entry of some other table */
};

typedef VEC(struct code_range) code_ranges;

/* These leave out the code that the file's linker discarded, and are false if that is all. */
bool add_range(const struct dwarf_file *file, struct code_range range, code_ranges *out);
bool add_die_ranges(const struct dwarf_file *file, Dwarf_Die *die, uint32_t owner,
		    code_ranges *out);

/* The same from .debug_aranges. */
void add_listed_ranges(const struct dwarf_file *file, struct unit_aranges listed, uint32_t owner,
		       code_ranges *out);

/*
 * The range that holds an address, or NULL. Ranges overlap where the linker folded functions. As
 * with symbols, the first one listed counts.
 */
const struct code_range *find_range(const code_ranges *sorted, uint64_t address);
