/*
 * Opens a file's DWARF with libdw. Left to itself, libdw inflates every debug section with zlib,
 * which is slow, and older versions silently skip those compressed with zstd. So if a file has
 * compressed sections, libdw gets an ELF image in memory that has only the sections that pfx reads,
 * already inflated.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/error.h"
#include "symtab/elf.h"

/* A zeroed one is closed. Close it even if opening fails, and before the ELF file. */
struct dwarf_file {
	struct elf_file *file;
	Dwarf *dwarf;
	uint64_t first_code; /* a linker moves what it discards to below this address */
	bool has_package;    /* its split DWARF is in a .dwp file beside it */

	void *image; /* the copy, if one was needed */
	Elf *image_elf;
};

/* Whether the file has a section, given the part of its name after ".debug_". */
bool has_debug_section(const struct elf_file *file, const char *name);

/* Opens the DIEs and line tables. */
MUST_CHECK struct error *dwarf_file_open(struct dwarf_file *dwarf, struct elf_file *file);
/* Opens .debug_frame alone, without its entries for discarded code. */
MUST_CHECK struct error *dwarf_file_open_frames(struct dwarf_file *dwarf, struct elf_file *file);
void dwarf_file_close(struct dwarf_file *dwarf);

/* The inflated contents of a section, given the part of its name after ".debug_". */
struct bytes dwarf_file_section(const struct dwarf_file *dwarf, const char *name);
