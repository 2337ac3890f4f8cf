/*
 * Opens a file's DWARF with libdw. Left to itself, libdw inflates every debug section with zlib,
 * and skips those compressed with zstd in silence. So the sections that pfx reads are inflated here
 * first, and the others are hidden from it.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/error.h"
#include "symtab/elf.h"

struct dwarf_file {
	struct elf_file *file;
	Dwarf *dwarf;
	uint64_t first_code; /* a linker moves what it discards to below this address */
	VEC(void *) inflated;
};

/* Close it even if this fails, and before the ELF file. */
MUST_CHECK struct error *dwarf_file_open(struct dwarf_file *dwarf, struct elf_file *file);
void dwarf_file_close(struct dwarf_file *dwarf);

/* The inflated contents of a section, given the part of its name after ".debug_". */
struct bytes dwarf_file_section(const struct dwarf_file *dwarf, const char *name);
