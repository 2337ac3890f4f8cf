#include "program.h"

#include <dwarf.h>

#include "base/map.h"
#include "pattern.h"
#include "resolve/binary.h"
#include "resolve/dwarf/debug_info.h"

struct program {
	const struct elf_file *file; /* `binary` owns it */
	struct search_options options;
	struct report report;
	struct finder *finder;
	struct binary *binary;
	Dwarf_CFI *cfi;
	uint64_t go_start, go_end;
	struct map cold_parts; /* by the hash of their function's name; AMBIGUOUS for several */
};

static const struct table_symbol AMBIGUOUS;

static void index_cold_parts(struct program *program)
{
	vec_each(symbol, &program_symbols(program)->symbols) {
		if (!is_cold_part(symbol->name))
			continue;
		const char *suffix = strstr(symbol->name, ".cold");
		uint64_t key = hash_bytes(bytes_of(symbol->name, suffix - symbol->name));

		map_put_pointer(&program->cold_parts, key, 0,
				map_get(&program->cold_parts, key, 0) ? &AMBIGUOUS : symbol);
	}
}

/* Without the symbols that delimit it, all the code of a Go program has to be taken for Go. */
static void find_go_code(struct program *program)
{
	if (!elf_file_is_go(program->file))
		return;
	const struct symbol_table *symbols = program_symbols(program);
	const struct table_symbol *start = symbol_table_find_name(symbols, "runtime.text");
	const struct table_symbol *end = symbol_table_find_name(symbols, "runtime.etext");

	program->go_start = start ? start->start : 0;
	program->go_end = end ? end->start : UINT64_MAX;
}

struct program *program_create(struct elf_file *file)
{
	struct program *program = xcalloc(1, sizeof(*program));

	*program = (struct program){
		.file = file,
		.options.is_offline = true,
		/* Debug information that cannot be read only leaves the fields untyped. */
		.report.quiet = true,
		.cfi = dwarf_getcfi_elf(file->elf),
	};
	program->finder = finder_create(&program->options, &program->report);
	program->binary = binary_create(program->finder, file->path, &file->build_id);
	binary_add_file(program->binary, file);
	index_cold_parts(program);
	find_go_code(program);
	return program;
}

void program_destroy(struct program *program)
{
	if (!program)
		return;
	dwarf_cfi_end(program->cfi);
	map_release(&program->cold_parts);
	binary_destroy(program->binary);
	finder_destroy(program->finder);
	free(program);
}

const struct elf_file *program_file(const struct program *program)
{
	return program->file;
}

const struct symbol_table *program_symbols(struct program *program)
{
	return symbol_index_table(binary_symbols(program->binary, NULL));
}

bool program_is_stripped(struct program *program)
{
	vec_each(symbol, &program_symbols(program)->symbols)
		if (symbol->binding == STB_LOCAL)
			return false;
	return true;
}

struct table_symbol program_function_at(struct program *program, uint64_t address)
{
	struct aliases aliases = symbol_table_find(program_symbols(program), address);
	struct table_symbol function = {
		.start = address,
		.end = address + program_bytes(program, address).size,
		.name = "",
		.is_unsized = true,
	};

	for (size_t i = 0; i < aliases.count; i++)
		if (address < aliases.symbols[i].end && function.is_unsized)
			function = aliases.symbols[i];
	if (function.is_unsized && !function.is_plt)
		function.end = MIN(function.end,
				   unwind_table_next_function(binary_unwind_table(program->binary),
							      function.start));
	return function;
}

const struct table_symbol *program_cold_part(struct program *program, uint64_t function)
{
	struct aliases aliases = symbol_table_find(program_symbols(program), function);

	for (size_t i = 0; i < aliases.count; i++) {
		const struct table_symbol *part =
			map_get_pointer(&program->cold_parts,
					hash_bytes(bytes_of_string(aliases.symbols[i].name)), 0);

		if (part && part != &AMBIGUOUS)
			return part;
	}
	return NULL;
}

bool program_is_go(const struct program *program, uint64_t address)
{
	return address >= program->go_start && address < program->go_end;
}

unsigned program_word_size(const struct program *program)
{
	return program->file->header.e_machine == EM_386 ? 4 : 8;
}

struct bytes program_bytes(const struct program *program, uint64_t address)
{
	struct bytes all = elf_file_bytes(program->file);

	vec_each(segment, &program->file->segments) {
		uint64_t into = address - segment->address;

		if (into < segment->file_size && segment->offset <= all.size &&
		    segment->file_size <= all.size - segment->offset)
			return bytes_of(all.data + segment->offset + into,
					segment->file_size - into);
	}
	return bytes_of(all.data, 0);
}

struct instruction program_instruction(const struct program *program, uint64_t address)
{
	struct bytes code = program_bytes(program, address);
	unsigned machine = program->file->header.e_machine;

	return machine == EM_AARCH64 ? decode_arm64(code, address)
				     : decode_x86(code, address, machine == EM_X86_64);
}

/* Without a frame, the CFA is where it was on entry: just above any return address. */
bool program_has_frame(struct program *program, uint64_t address)
{
	unsigned machine = program->file->header.e_machine;
	Dwarf_Word stack_pointer = machine == EM_AARCH64 ? 31 : machine == EM_386 ? 4 : 7;
	AUTO_FREE Dwarf_Frame *frame = NULL;
	Dwarf_Op *rule;
	size_t count;

	if (!program->cfi || dwarf_cfi_addrframe(program->cfi, address, &frame) ||
	    dwarf_frame_cfa(frame, &rule, &count) || !count)
		return false;
	return count > 1 || rule->atom != DW_OP_bregx || rule->number != stack_pointer ||
	       rule->number2 > (machine == EM_AARCH64 ? 0 : program_word_size(program));
}

bool program_describe(struct program *program, uint64_t address, Dwarf_Die *function)
{
	struct debug_info *info = binary_debug_info(program->binary, NULL, false);

	return info && debug_info_function(info, address, function);
}
