#include "resolve/dwarf/relocate.h"

/* A symbol's index that is beyond any table, for a name that several functions have. */
enum { NO_SYMBOL = INT32_MAX };

static uint64_t address_of(const struct elf_file *file, const GElf_Sym *symbol)
{
	GElf_Shdr header;
	bool is_loaded = gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &header) &&
			 (header.sh_flags & SHF_ALLOC);

	return symbol->st_value + (is_loaded ? (uint64_t)symbol->st_shndx << 32 : 0);
}

/* How many bytes of an address a relocation writes. Lines and names need no other kinds. */
static size_t size_of_relocation(const struct elf_file *file, uint32_t type)
{
	if (file->header.e_machine == EM_X86_64)
		return type == R_X86_64_64 ? 8 : type == R_X86_64_32 ? 4 : 0;
	return type == R_AARCH64_ABS64 ? 8 : type == R_AARCH64_ABS32 ? 4 : 0;
}

static bool apply(const struct elf_file *file, Elf_Data *relocations, Elf_Data *symbols,
		  uint8_t *contents, size_t size)
{
	GElf_Rela relocation;
	GElf_Sym symbol;

	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		size_t width = size_of_relocation(file, GELF_R_TYPE(relocation.r_info));

		if (!gelf_getsym(symbols, GELF_R_SYM(relocation.r_info), &symbol) ||
		    relocation.r_offset > size || width > size - relocation.r_offset)
			return false;
		uint64_t value = address_of(file, &symbol) + relocation.r_addend;

		memcpy(contents + relocation.r_offset, &value, width);
	}
	return relocations;
}

bool relocate_section(const struct elf_file *file, size_t section_index, void *contents,
		      size_t size)
{
	GElf_Shdr header;

	if ((file->header.e_machine != EM_X86_64 && file->header.e_machine != EM_AARCH64) ||
	    elf_file_is_big_endian(file))
		return false;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
		    header.sh_info == section_index &&
		    !apply(file, elf_getdata(section, NULL),
			   elf_getdata(elf_getscn(file->elf, header.sh_link), NULL), contents,
			   size))
			return false;
	return true;
}

void relocated_functions_list(const struct elf_file *file, struct map *functions)
{
	GElf_Shdr header;
	Elf_Data *symbols = elf_getdata(elf_file_section(file, ".symtab", &header), NULL);
	GElf_Sym symbol;

	for (int i = 1; gelf_getsym(symbols, i, &symbol); i++) {
		const char *name = elf_strptr(file->elf, header.sh_link, symbol.st_name) ?: "";
		uint64_t key = hash_bytes(bytes_of_string(name));

		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
			map_put(functions, key, 0, map_get(functions, key, 0) ? NO_SYMBOL : i);
	}
}

uint64_t relocated_address(const struct elf_file *file, const struct map *functions,
			   const char *name, uint64_t within)
{
	int index = (int)map_get(functions, hash_bytes(bytes_of_string(name)), 0);
	Elf_Data *symbols = elf_getdata(elf_file_section(file, ".symtab", NULL), NULL);
	GElf_Sym symbol;

	return gelf_getsym(symbols, index, &symbol) && within < symbol.st_size
		       ? address_of(file, &symbol) + within
		       : 0;
}
