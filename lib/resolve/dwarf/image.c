#include "resolve/dwarf/image.h"

/* Puts headers in the file's byte order. */
static void convert(const struct elf_file *file, Elf_Type type, void *headers, size_t size)
{
	Elf_Data data = {
		.d_buf = headers, .d_type = type, .d_size = size, .d_version = EV_CURRENT
	};

	elf64_xlatetof(&data, &data, file->header.e_ident[EI_DATA]);
}

/* The image is ELF64 whatever the file is, as each DWARF unit states the size of its addresses. */
static void add_file_header(const struct elf_file *file, size_t section_count, struct buffer *image)
{
	Elf64_Ehdr header = {
		.e_type = file->header.e_type,
		.e_machine = file->header.e_machine,
		.e_version = EV_CURRENT,
		.e_ehsize = sizeof(header),
		.e_shoff = sizeof(header),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = section_count,
		.e_shstrndx = section_count - 1,
	};

	memcpy(header.e_ident, file->header.e_ident, EI_NIDENT);
	header.e_ident[EI_CLASS] = ELFCLASS64;
	convert(file, ELF_T_EHDR, &header, sizeof(header));
	buffer_add(image, &header, sizeof(header));
}

/* The image has a file header, the section headers, the sections, and last their names. */
void dwarf_image_make(const struct elf_file *file, struct image_section *sections, size_t count,
		      struct buffer *image)
{
	size_t header_count = count + 2; /* with the null section and that of the names */
	size_t size = sizeof(Elf64_Ehdr) + header_count * sizeof(Elf64_Shdr);
	AUTO_FREE Elf64_Shdr *headers = xcalloc(header_count, sizeof(*headers));
	AUTO(buffer_release) struct buffer names = {};

	buffer_add_char(&names, '\0');
	for (size_t i = 0; i < count; i++) {
		headers[i + 1] = (Elf64_Shdr){ .sh_name = names.size,
					       .sh_type = SHT_PROGBITS,
					       .sh_offset = size,
					       .sh_size = sections[i].contents.size };
		buffer_printf(&names, ".debug_%s%c", sections[i].name, '\0');
		size += sections[i].contents.size;
	}
	headers[count + 1] =
		(Elf64_Shdr){ .sh_type = SHT_STRTAB, .sh_offset = size, .sh_size = names.size };
	convert(file, ELF_T_SHDR, headers, header_count * sizeof(*headers));

	image->size = 0;
	buffer_reserve_large(image, size + names.size);
	add_file_header(file, header_count, image);
	buffer_add(image, headers, header_count * sizeof(*headers));
	for (struct image_section *section = sections; section < sections + count; section++) {
		section->place = buffer_extend(image, section->contents.size);
		if (section->contents.data)
			memcpy(section->place, section->contents.data, section->contents.size);
	}
	buffer_add_bytes(image, buffer_bytes(&names));
}
