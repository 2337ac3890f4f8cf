/*
 * Opens a file's DWARF with libdw. Left to itself, libdw inflates every debug section with zlib,
 * which is slow, and older versions silently skip those compressed with zstd. So if a file has
 * compressed sections, libdw gets an ELF image in memory that has only the sections that pfx reads,
 * already inflated. So it does for a kernel module, whose sections must be relocated.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/error.h"
#include "os/jobs.h"
#include "symtab/elf.h"

struct dwarf_file;

/* Whether the file has a section, given the part of its name after ".debug_". */
bool has_debug_section(const struct elf_file *file, const char *name);

/*
 * Opens the DIEs. Close the result even if this fails, and before the ELF file. Its sections can be
 * read either way.
 */
MUST_CHECK struct error *dwarf_file_open(struct elf_file *file, struct dwarf_file **result);
/*
 * The same in two steps, and with .debug_line if asked. If the file can be loaded apart, the second
 * takes the time. It then uses nothing that other threads change, and nor does libdw's handle.
 */
struct dwarf_file *dwarf_file_prepare(struct elf_file *file, bool with_lines);
MUST_CHECK struct error *dwarf_file_load(struct dwarf_file *dwarf, struct job_pool *pool);
bool dwarf_file_can_load_apart(const struct dwarf_file *dwarf);
/* In place of the second step: makes dwarf_file_section() work, without libdw. */
MUST_CHECK struct error *dwarf_file_load_sections(struct dwarf_file *dwarf, struct job_pool *pool);
/* Opens .debug_frame alone, without libdw. Returns its contents, or none if it is damaged. */
struct bytes dwarf_file_open_frames(struct elf_file *file, struct dwarf_file **result);
void dwarf_file_close(struct dwarf_file *dwarf);

/* libdw's handle, or NULL if opening failed. */
Dwarf *dwarf_file_handle(const struct dwarf_file *dwarf);
struct elf_file *dwarf_file_elf(const struct dwarf_file *dwarf);
/* The lowest address of code. A linker moves the code that it discards to below this. */
uint64_t dwarf_file_first_code(const struct dwarf_file *dwarf);

/* The inflated contents of a section, given the part of its name after ".debug_". */
struct bytes dwarf_file_section(const struct dwarf_file *dwarf, const char *name);
