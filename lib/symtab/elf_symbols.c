#include "symtab/elf_symbols.h"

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
	if (!symbol->st_name)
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
	bool is_64_bit, has_thumb_code;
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

	if (!symbols || !symbols->d_buf || symbols->d_type != ELF_T_SYM || !names ||
	    !names->d_buf || !names->d_size || ((char *)names->d_buf)[names->d_size - 1])
		return NULL;
	struct symbol_section *result = xcalloc(1, sizeof(*result));

	*result = (struct symbol_section){ .symbols = symbols,
					   .names = bytes_of(names->d_buf, names->d_size),
					   .is_64_bit = gelf_getclass(file->elf) == ELFCLASS64,
					   .has_thumb_code = file->header.e_machine == EM_ARM };
	survey_sections(file, &result->owners);
	return result;
}

void symbol_section_close(struct symbol_section *section)
{
	if (section)
		vec_release(&section->owners);
	free(section);
}

size_t symbol_section_count(const struct symbol_section *section)
{
	return section ? section->symbols->d_size /
				 (section->is_64_bit ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym))
		       : 0;
}

/* False if the entry is damaged, or in no section that matters. */
static ALWAYS_INLINE bool read_entry(const struct symbol_section *section, size_t index,
				     GElf_Sym *symbol)
{
	/* gelf_getsym() takes a lock, which costs more than all the rest. */
	if (LIKELY(section->is_64_bit))
		memcpy(symbol, (char *)section->symbols->d_buf + index * sizeof(*symbol),
		       sizeof(*symbol));
	else if (!gelf_getsym(section->symbols, (int)index, symbol))
		return false;
	if (symbol->st_shndx >= section->owners.count ||
	    !section->owners.items[symbol->st_shndx].end)
		return false;
	if (UNLIKELY(section->has_thumb_code) && section->owners.items[symbol->st_shndx].is_code)
		symbol->st_value &= ~1ULL; /* the mark of Thumb code */
	return true;
}

ALWAYS_INLINE void symbol_section_prefetch(const struct symbol_section *section, size_t index)
{
	PREFETCH(section->symbols->d_buf, index * sizeof(Elf64_Sym));
}

bool symbol_section_place(const struct symbol_section *section, size_t index, uint64_t *start,
			  bool *is_unsized)
{
	enum { AHEAD = 128 };
	GElf_Sym symbol;

	symbol_section_prefetch(section, index + AHEAD);
	if (!read_entry(section, index, &symbol))
		return false;
	*start = symbol.st_value;
	*is_unsized = !symbol.st_size;
	return true;
}

bool symbol_section_read(const struct symbol_section *section, size_t index,
			 struct table_symbol *result)
{
	GElf_Sym symbol;

	if (!read_entry(section, index, &symbol) || symbol.st_name >= section->names.size)
		return false;
	const char *name = (const char *)section->names.data + symbol.st_name;
	const struct section_info *owner = &section->owners.items[symbol.st_shndx];

	*result = (struct table_symbol){
		.start = symbol.st_value,
		.end = symbol.st_size ? symbol.st_value + symbol.st_size : owner->end,
		.name = name,
		.binding = GELF_ST_BIND(symbol.st_info),
		.is_unsized = !symbol.st_size,
		.is_code = owner->is_code,
		.is_indirect = GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC,
	};
	return is_wanted(&symbol, name, owner);
}

bool elf_add_symbols(const struct elf_file *file, uint32_t section_type, struct symbol_table *table)
{
	struct symbol_section *section = symbol_section_open(file, section_type);
	struct table_symbol symbol;

	if (!section)
		return false;
	for (size_t i = 0; i < symbol_section_count(section); i++)
		if (symbol_section_read(section, i, &symbol))
			vec_push(&table->symbols, symbol);
	symbol_section_close(section);
	return true;
}
