/* A program or library that is to be probed: its code, symbols, CFI and debug information. */
#pragma once

#include <elfutils/libdw.h>

#include "symtab/elf.h"
#include "symtab/instruction.h"
#include "symtab/table.h"

struct program;

/* Takes over the file, which must have code. Debug files are looked for on this machine only. */
struct program *program_create(struct elf_file *file);
void program_destroy(struct program *program);

static inline void program_destroy_guarded(struct program **program)
{
	program_destroy(*program);
}

const struct elf_file *program_file(const struct program *program);
const struct symbol_table *program_symbols(struct program *program);
/* Whether it has only the symbols that the dynamic loader needs. */
bool program_is_stripped(struct program *program);

/*
 * The function that holds an address. If no symbol does, the result has an empty name and runs from
 * that address to where the CFI says that the next function starts.
 */
struct table_symbol program_function_at(struct program *program, uint64_t address);

/* The cold part that is named after the function at this address, if exactly one is. */
const struct table_symbol *program_cold_part(struct program *program, uint64_t function);

/* Whether the code at an address was compiled by Go, and so runs on stacks that move. */
bool program_is_go(const struct program *program, uint64_t address);

/* The size of an address in bytes. */
unsigned program_word_size(const struct program *program);

/* The bytes of the file from an address to the end of its segment. */
struct bytes program_bytes(const struct program *program, uint64_t address);
struct instruction program_instruction(const struct program *program, uint64_t address);

/* Whether the CFI says that the function still has a stack frame at this instruction. */
bool program_has_frame(struct program *program, uint64_t address);

/* Finds the DWARF description of the function that starts at an address. */
bool program_describe(struct program *program, uint64_t address, Dwarf_Die *function);
