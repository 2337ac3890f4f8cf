#include "resolve/dwarf/file.h"

#include <libdeflate.h>
#include <zstd.h>

#include "base/cursor.h"

enum {
	COMPRESSED_WITH_ZSTD = 2, /* ELFCOMPRESS_ZSTD */
				  /* The highest ratios that the two can reach. */
	DEFLATE_RATIO = 1032,
	ZSTD_RATIO = 32768,
};

static bool is_unused(const char *name)
{
	static const char *const unused[] = { "loc",	 "loclists", "macro",	"macinfo",
					      "aranges", "pubnames", "pubtypes" };

	for (size_t i = 0; i < COUNT_OF(unused); i++)
		if (!strcmp(name, unused[i]))
			return true;
	return false;
}

static bool inflate_into(unsigned method, struct bytes packed, void *out, size_t size)
{
	if (method == COMPRESSED_WITH_ZSTD)
		return ZSTD_decompress(out, size, packed.data, packed.size) == size;
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool is_done = inflater && method == ELFCOMPRESS_ZLIB &&
		       libdeflate_zlib_decompress(inflater, packed.data, packed.size, out, size,
						  NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(inflater);
	return is_done;
}

/* libelf keeps one Elf_Data for each section, so libdw gets the one that is changed here. */
static bool inflate_section(struct dwarf_file *dwarf, Elf_Scn *section)
{
	size_t header_size = gelf_fsize(dwarf->file->elf, ELF_T_CHDR, 1, EV_CURRENT);
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Chdr header;

	if (!data || !gelf_getchdr(section, &header) ||
	    header.ch_size / (header.ch_type == COMPRESSED_WITH_ZSTD ? ZSTD_RATIO : DEFLATE_RATIO) >
		    data->d_size)
		return false;
	void *contents = xreallocarray(NULL, header.ch_size, 1);

	vec_push(&dwarf->inflated, contents);
	if (!inflate_into(header.ch_type,
			  bytes_of((char *)data->d_buf + header_size, data->d_size - header_size),
			  contents, header.ch_size))
		return false;
	data->d_buf = contents;
	data->d_size = header.ch_size;
	data->d_type = ELF_T_BYTE;
	return true;
}

static struct error *prepare_sections(struct dwarf_file *dwarf)
{
	Elf *elf = dwarf->file->elf;
	size_t names = 0;
	GElf_Shdr header;

	elf_getshdrstrndx(elf, &names);
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED))
			continue;
		const char *name = elf_strptr(elf, names, header.sh_name) ?: "";

		if (!starts_with(name, ".debug_"))
			continue;
		if (is_unused(name + strlen(".debug_")))
			header.sh_type = SHT_NOBITS;
		else if (!inflate_section(dwarf, section))
			return error_new("%s is damaged, or compressed in an unknown way", name);
		header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
		gelf_update_shdr(section, &header);
	}
	return NULL;
}

static uint64_t first_code_address(Elf *elf)
{
	uint64_t first = UINT64_MAX;
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
			first = MIN(first, header.sh_addr);
	return first;
}

/*
 * libdw would take the frame description of discarded code for that of the live code that it seems
 * to cover. It skips those of no length.
 */
static void empty_discarded_frames(struct dwarf_file *dwarf)
{
	const struct elf_file *file = dwarf->file;
	Elf_Data *data = elf_getdata(elf_file_section(file, ".debug_frame", NULL), NULL);
	size_t size = gelf_fsize(file->elf, ELF_T_ADDR, 1, EV_CURRENT);
	Dwarf_CFI_Entry entry;

	if (!data || !data->d_buf)
		return;
	data->d_buf = bytes_dup(bytes_of(data->d_buf, data->d_size));
	vec_push(&dwarf->inflated, data->d_buf);
	for (Dwarf_Off at = 0;
	     !dwarf_next_cfi(file->header.e_ident, data, false, at, &at, &entry);) {
		if (dwarf_cfi_cie_p(&entry))
			continue;
		struct cursor in = { entry.fde.start, entry.fde.end, elf_file_is_big_endian(file) };

		if (cursor_uint(&in, size) < dwarf->first_code && cursor_left(&in) >= size)
			memset((uint8_t *)in.at, 0, size);
	}
}

struct error *dwarf_file_open(struct dwarf_file *dwarf, struct elf_file *file)
{
	*dwarf = (struct dwarf_file){ file, .first_code = first_code_address(file->elf) };
	if (file->header.e_type == ET_REL && elf_file_section(file, ".rela.debug_info", NULL))
		return error_new("it needs relocating, as a kernel module's does");
	TRY(prepare_sections(dwarf));
	empty_discarded_frames(dwarf);
	dwarf->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
	return dwarf->dwarf ? NULL : error_new("%s", dwarf_errmsg(-1));
}

void dwarf_file_close(struct dwarf_file *dwarf)
{
	dwarf_end(dwarf->dwarf);
	vec_each(contents, &dwarf->inflated)
		free(*contents);
	vec_release(&dwarf->inflated);
}

struct bytes dwarf_file_section(const struct dwarf_file *dwarf, const char *name)
{
	AUTO_FREE char *usual = xasprintf(".debug_%s", name);
	AUTO_FREE char *older = xasprintf(".zdebug_%s", name); /* which libdw has inflated */
	const Elf_Data *data = elf_getdata(elf_file_section(dwarf->file, usual, NULL)
						   ?: elf_file_section(dwarf->file, older, NULL),
					   NULL);

	return data && data->d_buf ? bytes_of(data->d_buf, data->d_size) : bytes_of(NULL, 0);
}
