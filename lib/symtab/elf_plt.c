/*
 * A stub is named by what it does: it jumps through a slot, and a relocation says what goes in the
 * slot. That holds for every linker's layout, which counting entries does not.
 */
#include "symtab/elf_symbols.h"

#include "base/cursor.h"
#include "base/map.h"

struct stubs {
	const struct elf_file *file;
	symbol_finder *find;
	void *context;
	struct map target_by_slot;
	bool has_read_all;    /* the relocations, and not only those of the PLT */
	uint64_t binder_slot; /* which has the code that binds stubs lazily, and no relocation */
	uint64_t got;	      /* the address that 32-bit x86 code keeps in ebx */
	struct symbol_table found;
};

/* A relocation without a symbol is an IFUNC's, and its addend is the function that chooses. */
static const char *target_name(const struct stubs *stubs, const GElf_Rela *relocation,
			       Elf_Scn *symbols)
{
	GElf_Shdr header;
	GElf_Sym symbol;

	if (!GELF_R_SYM(relocation->r_info)) {
		struct aliases aliases = stubs->find(stubs->context, relocation->r_addend);
		const struct table_symbol *best = aliases.symbols;

		for (size_t i = 0; i < aliases.count; i++)
			if (strlen(aliases.symbols[i].name) < strlen(best->name))
				best = &aliases.symbols[i];
		return best ? best->name : NULL;
	}
	if (!gelf_getshdr(symbols, &header) ||
	    !gelf_getsym(elf_getdata(symbols, NULL), GELF_R_SYM(relocation->r_info), &symbol))
		return NULL;
	return elf_strptr(stubs->file->elf, header.sh_link, symbol.st_name);
}

static bool fills_slot(const struct elf_file *file, const GElf_Rela *relocation)
{
	uint64_t type = GELF_R_TYPE(relocation->r_info);

	if (file->header.e_machine == EM_X86_64)
		return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT ||
		       type == R_X86_64_IRELATIVE;
	if (file->header.e_machine == EM_386)
		return type == R_386_JMP_SLOT || type == R_386_GLOB_DAT;
	return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT ||
	       type == R_AARCH64_IRELATIVE;
}

static bool read_relocation(Elf_Data *data, int index, GElf_Rela *relocation)
{
	GElf_Rel plain;

	if (!gelf_getrel(data, index, &plain))
		return gelf_getrela(data, index, relocation);
	*relocation = (GElf_Rela){ .r_offset = plain.r_offset, .r_info = plain.r_info };
	return true;
}

/* The value of an entry of the dynamic section, or 0. */
static uint64_t dynamic_value(const struct elf_file *file, int64_t tag)
{
	Elf_Data *data = elf_getdata(elf_file_section(file, ".dynamic", NULL), NULL);
	GElf_Dyn entry;

	for (int i = 0; gelf_getdyn(data, i, &entry); i++)
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	return 0;
}

static void read_relocations(struct stubs *stubs, const char *name, int first)
{
	GElf_Shdr header = {};
	Elf_Data *data = elf_getdata(elf_file_section(stubs->file, name, &header), NULL);
	Elf_Scn *symbols = elf_getscn(stubs->file->elf, header.sh_link);
	GElf_Rela relocation;

	for (int i = first; read_relocation(data, i, &relocation); i++) {
		const char *target = fills_slot(stubs->file, &relocation)
					     ? target_name(stubs, &relocation, symbols)
					     : NULL;

		if (target && *target)
			map_put_pointer(&stubs->target_by_slot, relocation.r_offset, 0, target);
	}
}

/* .rela.dyn can take megabytes, so it is read only for a slot that .rela.plt does not fill. */
static const char *target_of_slot(struct stubs *stubs, uint64_t slot)
{
	const struct elf_file *file = stubs->file;

	if (!stubs->has_read_all && slot != stubs->binder_slot &&
	    !map_get(&stubs->target_by_slot, slot, 0)) {
		/* So many relocations at the start only add the base. */
		read_relocations(stubs, file->header.e_machine == EM_386 ? ".rel.dyn" : ".rela.dyn",
				 (int)dynamic_value(file, DT_RELACOUNT));
		stubs->has_read_all = true;
	}
	return map_get_pointer(&stubs->target_by_slot, slot, 0);
}

/* The slot that the instructions at `code` jump through, or 0. */
static uint64_t x86_slot(struct cursor code, uint64_t address)
{
	enum { JUMP_INDIRECT = 0x25ff, SIZE = 6 };

	return cursor_u16(&code) == JUMP_INDIRECT ? address + SIZE + (int32_t)cursor_u32(&code) : 0;
}

static uint64_t i386_slot(struct cursor code, uint64_t got)
{
	enum { JUMP_ABSOLUTE = 0x25ff, JUMP_FROM_EBX = 0xa3ff };
	uint16_t jump = cursor_u16(&code);
	uint32_t operand = cursor_u32(&code);

	return jump == JUMP_ABSOLUTE   ? operand
	       : jump == JUMP_FROM_EBX ? (uint32_t)(got + operand)
				       : 0;
}

static uint64_t arm64_slot(struct cursor code, uint64_t address)
{
	uint32_t adrp = cursor_u32(&code), ldr = cursor_u32(&code);

	if (address % 4 || (adrp & 0x9f00001f) != 0x90000010 || (ldr & 0xffc003ff) != 0xf9400211)
		return 0; /* not "adrp x16, PAGE; ldr x17, [x16, OFFSET]" */
	int64_t pages = (int32_t)((adrp >> 5 << 2 | (adrp >> 29 & 3)) << 11) >> 11;

	return (address & ~0xfffULL) + pages * 0x1000 + (ldr >> 10 & 0xfffULL) * 8;
}

static void read_section(struct stubs *stubs, const char *name)
{
	struct cursor code = cursor_of(elf_file_section_bytes(stubs->file, name), false);
	unsigned machine = stubs->file->header.e_machine;
	size_t first = stubs->found.symbols.count;
	GElf_Shdr header;

	if (!elf_file_section(stubs->file, name, &header))
		return;
	uint64_t end = header.sh_addr + header.sh_size, lead = UINT64_MAX;

	for (uint64_t address = header.sh_addr; cursor_left(&code); address++, code.at++) {
		uint64_t slot = machine == EM_X86_64 ? x86_slot(code, address)
				: machine == EM_386  ? i386_slot(code, stubs->got)
						     : arm64_slot(code, address);
		const char *target = slot ? target_of_slot(stubs, slot) : NULL;

		if (!target)
			continue;
		/* How far into a stub its jump is. Stubs are aligned to 8 bytes at least. */
		if (lead == UINT64_MAX)
			lead = (address - header.sh_addr) % (header.sh_entsize == 8 ? 8 : 16);
		vec_push(&stubs->found.symbols,
			 (struct table_symbol){ .start = address - lead,
						.end = MIN(address - lead + 24, end),
						.name = target,
						.binding = STB_GLOBAL,
						.is_unsized = true,
						.is_plt = true,
						.is_code = true });
	}
	uint64_t named =
		first < stubs->found.symbols.count ? stubs->found.symbols.items[first].start : end;

	if (named > header.sh_addr) /* the code that binds them lazily */
		vec_push(&stubs->found.symbols, (struct table_symbol){ .start = header.sh_addr,
								       .end = named,
								       .name = name,
								       .binding = STB_GLOBAL,
								       .is_code = true });
}

struct symbol_table elf_plt_symbols(const struct elf_file *file, symbol_finder *find, void *context)
{
	struct stubs stubs = { .file = file, .find = find, .context = context };
	bool is_i386 = file->header.e_machine == EM_386;
	GElf_Shdr got;

	if (!is_i386 && file->header.e_machine != EM_X86_64 && file->header.e_machine != EM_AARCH64)
		return stubs.found;
	if (is_i386 &&
	    (elf_file_section(file, ".got.plt", &got) || elf_file_section(file, ".got", &got)))
		stubs.got = got.sh_addr;
	stubs.binder_slot = dynamic_value(file, DT_PLTGOT) + (is_i386 ? 8 : 16);
	read_relocations(&stubs, is_i386 ? ".rel.plt" : ".rela.plt", 0);
	for (size_t i = 0; elf_plt_sections[i]; i++)
		read_section(&stubs, elf_plt_sections[i]);
	map_release(&stubs.target_by_slot);
	symbol_table_finish(&stubs.found);
	return stubs.found;
}
