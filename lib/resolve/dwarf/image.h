/* An ELF file in memory that has only debug sections, which is how libdw can be given DWARF. */
#pragma once

#include "symtab/elf.h"

struct image_section {
	const char *name;      /* the part after ".debug_" */
	struct bytes contents; /* without data, the section is left for the caller to fill */
	void *place;	       /* in the image, once that is made */
};

/* Replaces `image`. It gets the byte order and the architecture of `file`. */
void dwarf_image_make(const struct elf_file *file, struct image_section *sections, size_t count,
		      struct buffer *image);
