/*
 * Where the functions of a binary start and end, according to its .eh_frame. Stripping keeps that
 * section, so this tells apart functions that have no symbols.
 */
#pragma once

#include "symtab/elf.h"

struct function_bounds;

/* Reads the whole section, since a static program has no index of it. */
struct function_bounds *function_bounds_create(const struct elf_file *file);
void function_bounds_destroy(struct function_bounds *bounds);

/* The start of the function that holds a linked address, or 0. */
uint64_t function_bounds_find(const struct function_bounds *bounds, uint64_t address);
