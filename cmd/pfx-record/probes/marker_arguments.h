/* Turns a marker's arguments, which are assembler operands such as "-4@%edi", into fields. */
#pragma once

#include "fields.h"
#include "symtab/elf.h"

/* Adds a field for each argument that tracefs can fetch. `address` is that of the marker. */
void marker_add_fields(const struct elf_file *file, uint64_t address, const char *arguments,
		       probe_fields *fields);
