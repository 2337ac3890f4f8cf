#include "symtab/elf_symbols.h"

#include <dwarf.h>

#include "base/cursor.h"
#include "base/sort.h"

/* What a symbol needs to know of its section. */
struct section_info {
	uint64_t end; /* 0 if its symbols are of no use */
	bool takes_labels, is_code;
};

typedef VEC(struct section_info) section_infos;

static void survey_sections(const struct elf_file *file, section_infos *out)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		const char *name = elf_section_name(file->elf, section, &header);

		if (!(header.sh_flags & SHF_ALLOC) || (header.sh_flags & SHF_TLS))
			continue;
		/* In a kernel module every section starts at 0, and only .text does in memory. */
		if (file->header.e_type != ET_REL || !strcmp(name, ".text"))
			*vec_slot(out, elf_ndxscn(section)) = (struct section_info){
				.end = header.sh_addr + header.sh_size,
				.takes_labels = (header.sh_flags & SHF_EXECINSTR) ||
						strstr(name, "text") || strstr(name, "data"),
				.is_code = header.sh_flags & SHF_EXECINSTR,
			};
	}
}

static bool is_wanted(const GElf_Sym *symbol, const char *name, const struct section_info *owner)
{
	int type = GELF_ST_TYPE(symbol->st_info), visibility = GELF_ST_VISIBILITY(symbol->st_other);

	/* Reading each name would take a third of the time. An empty one is at offset 0. */
	if (!symbol->st_name || !owner->end)
		return false;
	if (type != STT_NOTYPE)
		return type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_OBJECT;
	/* A hidden label in code starts a function, unless it is a marker such as .annobin_init. */
	if ((visibility == STV_HIDDEN || visibility == STV_INTERNAL) &&
	    (!owner->is_code || name[0] == '.'))
		return false;
	/* A leading $ marks where ARM code and data alternate. */
	return owner->takes_labels && name[0] && name[0] != '$';
}

static Elf_Data *inflated_data(Elf_Scn *section)
{
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header) ||
	    ((header.sh_flags & SHF_COMPRESSED) && elf_compress(section, 0, 0) < 0))
		return NULL;
	return elf_getdata(section, NULL);
}

struct symbol_section {
	Elf_Data *symbols;
	struct bytes names;
	section_infos owners;
	bool has_thumb_code;
};

struct symbol_section *symbol_section_open(const struct elf_file *file, uint32_t section_type)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header = {};

	while ((section = elf_nextscn(file->elf, section)))
		if (gelf_getshdr(section, &header) && header.sh_type == section_type)
			break;
	Elf_Data *symbols = inflated_data(section);
	Elf_Data *names = inflated_data(elf_getscn(file->elf, header.sh_link));

	if (!symbols || !names || !names->d_buf || !names->d_size ||
	    ((char *)names->d_buf)[names->d_size - 1])
		return NULL;
	struct symbol_section *result = xcalloc(1, sizeof(*result));

	*result = (struct symbol_section){ .symbols = symbols,
					   .names = bytes_of(names->d_buf, names->d_size),
					   .has_thumb_code = file->header.e_machine == EM_ARM };
	survey_sections(file, &result->owners);
	return result;
}

size_t symbol_section_count(const struct symbol_section *section)
{
	return section ? section->symbols->d_size / sizeof(GElf_Sym) : 0;
}

static void add_symbols(const struct symbol_section *section, struct symbol_table *table)
{
	GElf_Sym symbol;

	vec_reserve(&table->symbols, table->symbols.count + symbol_section_count(section));
	for (int i = 1; gelf_getsym(section->symbols, i, &symbol); i++) {
		if (symbol.st_name >= section->names.size ||
		    symbol.st_shndx >= section->owners.count)
			continue;
		const char *name = (const char *)section->names.data + symbol.st_name;
		const struct section_info *owner = &section->owners.items[symbol.st_shndx];

		if (section->has_thumb_code && owner->is_code)
			symbol.st_value &= ~1ULL; /* the mark of Thumb code */
		if (is_wanted(&symbol, name, owner))
			vec_push(&table->symbols,
				 (struct table_symbol){
					 .start = symbol.st_value,
					 .end = symbol.st_size ? symbol.st_value + symbol.st_size
							       : owner->end,
					 .name = name,
					 .binding = GELF_ST_BIND(symbol.st_info),
					 .is_unsized = !symbol.st_size,
					 .is_code = owner->is_code,
					 .is_indirect =
						 GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC,
				 });
	}
}

bool symbol_section_move(struct symbol_section *section, struct symbol_table *table)
{
	if (!section)
		return false;
	add_symbols(section, table);
	vec_release(&section->owners);
	free(section);
	return true;
}

bool elf_add_symbols(const struct elf_file *file, uint32_t section_type, struct symbol_table *table)
{
	return symbol_section_move(symbol_section_open(file, section_type), table);
}

void elf_bound_unsized_symbols(const struct elf_file *file, struct symbol_table *table)
{
	/* The only layout of .eh_frame_hdr that linkers write. */
	static const uint8_t layout[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					  DW_EH_PE_datarel | DW_EH_PE_sdata4 };
	struct cursor index = cursor_of(elf_file_section_bytes(file, ".eh_frame_hdr"),
					elf_file_is_big_endian(file));
	AUTO_VEC VEC(struct { uint64_t start; }) functions = {};
	GElf_Shdr header;

	if (!elf_file_section(file, ".eh_frame_hdr", &header) ||
	    !bytes_equal(cursor_bytes(&index, sizeof(layout)), bytes_of(layout, sizeof(layout))))
		return;
	for (cursor_skip(&index, 8); cursor_left(&index) >= 8; cursor_skip(&index, 4))
		vec_add(&functions)->start = header.sh_addr + (int32_t)cursor_u32(&index);
	vec_sort_by_key(&functions); /* lld does not always */
	vec_each(symbol, &table->symbols) {
		size_t next = symbol->is_unsized ? vec_upper_bound(&functions, start, symbol->start)
						 : functions.count;

		if (next < functions.count)
			symbol->end = MIN(symbol->end, functions.items[next].start);
	}
}
