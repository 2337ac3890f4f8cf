/*
 * From a marker's arguments, in the assembler's words ("-4@%edi"), to tracefs's ("arg1=%di:s32").
 */
#pragma once

#include "symtab/elf.h"

/* Adds " argN=..." for each argument that tracefs can fetch. `address` is the marker's. */
void marker_add_fields(const struct elf_file *file, uint64_t address, const char *arguments,
		       struct buffer *out);

/* Whether two places have fields of the same names and types. */
bool marker_fields_agree(const char *a, const char *b);
