#include "resolve/dwarf/file.h"

#include <libdeflate.h>
#include <zstd.h>

#include "base/cursor.h"
#include "base/malloc_tuning.h"
#include "os/file.h"

enum {
	NOT_COMPRESSED = 0,
	COMPRESSED_WITH_ZSTD = 2, /* ELFCOMPRESS_ZSTD */
	/* These are the highest ratios that the two methods can reach. */
	DEFLATE_RATIO = 1032,
	ZSTD_RATIO = 32768,
};

/* A debug section as the file stores it. */
struct section {
	const char *name; /* the part after ".debug_" */
	unsigned method;  /* of compression */
	struct bytes stored;
	uint64_t size; /* when inflated */

	char *contents; /* where it is inflated to */
	bool is_inflated;
	struct job inflating;
};

typedef VEC(struct section) section_vec;

struct dwarf_file {
	struct elf_file *file;
	Dwarf *dwarf;
	uint64_t first_code;
	bool has_package;

	section_vec sections; /* those to copy, if any is compressed */
	void *image;	      /* the copy, if one was needed */
	Elf *image_elf;
};

/* The part of a section's name after ".debug_" or ".zdebug_", or NULL for any other section. */
static const char *debug_name(const char *name)
{
	return starts_with(name, ".debug_") || starts_with(name, ".zdebug_") ? strchr(name, '_') + 1
									     : NULL;
}

static const char *section_name(Elf *elf, Elf_Scn *section, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names) || !gelf_getshdr(section, header) ||
	    header->sh_type == SHT_NOBITS)
		return "";
	return elf_strptr(elf, names, header->sh_name) ?: "";
}

static Elf_Scn *find_section(Elf *elf, const char *name)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;

	while ((section = elf_nextscn(elf, section)))
		if (!strcmp(debug_name(section_name(elf, section, &header)) ?: "", name))
			break;
	return section;
}

bool has_debug_section(const struct elf_file *file, const char *name)
{
	return find_section(file->elf, name);
}

/* The name is NULL if it is not a debug section. */
static struct section read_section(const struct elf_file *file, Elf_Scn *section)
{
	GElf_Shdr header;
	const char *name = section_name(file->elf, section, &header);
	const Elf_Data *data = debug_name(name) ? elf_rawdata(section, NULL) : NULL;

	if (!data || !data->d_buf)
		return (struct section){};
	struct cursor in = cursor_of(bytes_of(data->d_buf, data->d_size), true);
	struct section result = { .name = debug_name(name), .size = data->d_size };
	GElf_Chdr compression;

	if (gelf_getchdr(section, &compression)) {
		cursor_skip(&in, gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT));
		result.method = compression.ch_type;
		result.size = compression.ch_size;
	} else if (starts_with(name, ".z")) { /* GNU's older form: "ZLIB" and a big-endian size */
		cursor_skip(&in, 4);
		result.method = ELFCOMPRESS_ZLIB;
		result.size = cursor_u64(&in);
	}
	result.stored = cursor_rest(&in);
	return result;
}

static bool has_possible_size(const struct section *section)
{
	size_t ratio = section->method == NOT_COMPRESSED	 ? 1
		       : section->method == COMPRESSED_WITH_ZSTD ? ZSTD_RATIO
								 : DEFLATE_RATIO;

	return section->size / ratio <= section->stored.size;
}

static bool inflate_into(const struct section *section, void *out)
{
	struct bytes in = section->stored;

	if (section->method == NOT_COMPRESSED)
		return memcpy(out, in.data, section->size);
	if (section->method == COMPRESSED_WITH_ZSTD)
		return ZSTD_decompress(out, section->size, in.data, in.size) == section->size;
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	bool is_done = inflater && section->method == ELFCOMPRESS_ZLIB &&
		       libdeflate_zlib_decompress(inflater, in.data, in.size, out, section->size,
						  NULL) == LIBDEFLATE_SUCCESS;

	libdeflate_free_decompressor(inflater);
	return is_done;
}

static void inflate_section(void *context)
{
	struct section *section = context;

	section->is_inflated = inflate_into(section, section->contents);
}

/* The first section is usually .debug_info, which takes longer than all the others together. */
static void inflate_sections(const section_vec *sections, struct job_pool *pool)
{
	for (size_t i = sections->count; i--;)
		job_start(&sections->items[i].inflating, i ? pool : NULL, inflate_section,
			  &sections->items[i]);
	vec_each(section, sections)
		job_finish(&section->inflating);
}

/* Puts headers in the file's byte order. */
static void convert(const struct elf_file *file, Elf_Type type, void *headers, size_t size)
{
	Elf_Data data = {
		.d_buf = headers, .d_type = type, .d_size = size, .d_version = EV_CURRENT
	};

	elf64_xlatetof(&data, &data, file->header.e_ident[EI_DATA]);
}

/* The image is ELF64 whatever the file is, as each DWARF unit states the size of its addresses. */
static void write_file_header(const struct elf_file *file, size_t section_count, Elf64_Ehdr *header)
{
	*header = (Elf64_Ehdr){
		.e_type = file->header.e_type,
		.e_machine = file->header.e_machine,
		.e_version = EV_CURRENT,
		.e_ehsize = sizeof(*header),
		.e_shoff = sizeof(*header),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = section_count,
		.e_shstrndx = section_count - 1,
	};
	memcpy(header->e_ident, file->header.e_ident, EI_NIDENT);
	header->e_ident[EI_CLASS] = ELFCLASS64;
	convert(file, ELF_T_EHDR, header, sizeof(*header));
}

static struct error *damaged(const struct section *section)
{
	return error_new(".debug_%s is damaged, or compressed in an unknown way", section->name);
}

/* The image has a file header, the section headers, the sections, and last their names. */
static struct error *make_image(struct dwarf_file *dwarf, const section_vec *sections,
				struct job_pool *pool)
{
	size_t count = sections->count + 2; /* with the null section and that of the names */
	size_t size = sizeof(Elf64_Ehdr) + count * sizeof(Elf64_Shdr);
	AUTO_FREE Elf64_Shdr *headers = xcalloc(count, sizeof(*headers));
	AUTO(buffer_release) struct buffer names = {};

	buffer_add_char(&names, '\0');
	for (size_t i = 0; i < sections->count; i++) {
		const struct section *section = &sections->items[i];

		if (!has_possible_size(section))
			return damaged(section);
		headers[i + 1] = (Elf64_Shdr){ .sh_name = names.size,
					       .sh_type = SHT_PROGBITS,
					       .sh_offset = size,
					       .sh_size = section->size };
		buffer_printf(&names, ".debug_%s%c", section->name, '\0');
		size += section->size;
	}
	headers[count - 1] =
		(Elf64_Shdr){ .sh_type = SHT_STRTAB, .sh_offset = size, .sh_size = names.size };
	char *image = dwarf->image = xreallocarray(NULL, size + names.size, 1);

	prefer_huge_pages(image, size);
	for (size_t i = 0; i < sections->count; i++)
		sections->items[i].contents = image + headers[i + 1].sh_offset;
	inflate_sections(sections, pool);
	vec_each(section, sections)
		if (!section->is_inflated)
			return damaged(section);
	write_file_header(dwarf->file, count, dwarf->image);
	convert(dwarf->file, ELF_T_SHDR, headers, count * sizeof(*headers));
	memcpy(image + sizeof(Elf64_Ehdr), headers, count * sizeof(*headers));
	memcpy(image + size, names.data, names.size);
	dwarf->image_elf = elf_memory(image, size + names.size);
	return dwarf->image_elf ? NULL : error_new("%s", elf_errmsg(-1));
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

static struct error *begin(struct dwarf_file *dwarf)
{
	dwarf->dwarf = dwarf_begin_elf(dwarf->image_elf ?: dwarf->file->elf, DWARF_C_READ, NULL);
	return dwarf->dwarf ? NULL : error_new("%s", dwarf_errmsg(-1));
}

/*
 * From version 0.191, libdw finds FILE.dwp if it is given a descriptor for FILE. That file then has
 * only skeletons, which are small enough to leave to libdw's own inflating.
 */
static bool begin_with_package(struct dwarf_file *dwarf)
{
	AUTO_FREE char *real = realpath(dwarf->file->path, NULL);
	AUTO_FREE char *package = real ? xasprintf("%s.dwp", real) : NULL;
	struct stat status;

	if (!package || stat(package, &status) || !S_ISREG(status.st_mode))
		return false;
	AUTO_CLOSE int fd = file_open_regular(real);

	if (fstat(fd, &status) || !elf_file_is_inode(dwarf->file, &status))
		return false;
	dwarf->dwarf = dwarf_begin(fd, DWARF_C_READ);
	if (dwarf->dwarf)
		elf_cntl(dwarf_getelf(dwarf->dwarf), ELF_C_FDREAD);
	return dwarf->has_package = dwarf->dwarf;
}

static bool is_needed(const char *name)
{
	static const char *const needed[] = { "info", "types",	    "abbrev", "addr",
					      "line", "line_str",   "ranges", "rnglists",
					      "str",  "str_offsets" };

	for (size_t i = 0; i < COUNT_OF(needed); i++)
		if (!strcmp(name, needed[i]))
			return true;
	return false;
}

static struct dwarf_file *create(struct elf_file *file)
{
	struct dwarf_file *dwarf = xcalloc(1, sizeof(*dwarf));

	*dwarf = (struct dwarf_file){ .file = file, .first_code = first_code_address(file->elf) };
	return dwarf;
}

struct error *dwarf_file_prepare(struct elf_file *file, struct dwarf_file **result)
{
	struct dwarf_file *dwarf = *result = create(file);
	bool is_compressed = false;

	if (file->header.e_type == ET_REL && elf_file_section(file, ".rela.debug_info", NULL))
		return error_new("it needs relocating, as a kernel module's does");
	if (begin_with_package(dwarf))
		return NULL;
	for (Elf_Scn *next = NULL; (next = elf_nextscn(file->elf, next));) {
		struct section section = read_section(file, next);

		is_compressed |= section.method != NOT_COMPRESSED;
		if (section.name && is_needed(section.name))
			vec_push(&dwarf->sections, section);
	}
	if (!is_compressed)
		dwarf->sections.count = 0;
	return NULL;
}

bool dwarf_file_is_to_be_inflated(const struct dwarf_file *dwarf)
{
	return dwarf->sections.count;
}

struct error *dwarf_file_load(struct dwarf_file *dwarf, struct job_pool *pool)
{
	if (dwarf_file_is_to_be_inflated(dwarf))
		TRY(make_image(dwarf, &dwarf->sections, pool));
	return dwarf->has_package ? NULL : begin(dwarf);
}

struct error *dwarf_file_open(struct elf_file *file, struct dwarf_file **result)
{
	return dwarf_file_prepare(file, result) ?: dwarf_file_load(*result, NULL);
}

struct bytes dwarf_file_open_frames(struct elf_file *file, struct dwarf_file **result)
{
	struct dwarf_file *dwarf = *result = create(file);
	struct section frames = read_section(file, find_section(file->elf, "frame"));

	if (!frames.name || !has_possible_size(&frames))
		return bytes_of(NULL, 0);
	if (frames.method == NOT_COMPRESSED)
		return frames.stored;
	dwarf->image = xreallocarray(NULL, frames.size, 1);
	return bytes_of(dwarf->image, inflate_into(&frames, dwarf->image) ? frames.size : 0);
}

void dwarf_file_close(struct dwarf_file *dwarf)
{
	if (!dwarf)
		return;
	dwarf_end(dwarf->dwarf);
	elf_end(dwarf->image_elf);
	free(dwarf->image);
	vec_release(&dwarf->sections);
	free(dwarf);
}

Dwarf *dwarf_file_handle(const struct dwarf_file *dwarf)
{
	return dwarf->dwarf;
}

struct elf_file *dwarf_file_elf(const struct dwarf_file *dwarf)
{
	return dwarf->file;
}

uint64_t dwarf_file_first_code(const struct dwarf_file *dwarf)
{
	return dwarf->first_code;
}

bool dwarf_file_has_package(const struct dwarf_file *dwarf)
{
	return dwarf->has_package;
}

struct bytes dwarf_file_section(const struct dwarf_file *dwarf, const char *name)
{
	Elf_Scn *section = find_section(dwarf->has_package ? dwarf_getelf(dwarf->dwarf)
							   : dwarf->image_elf ?: dwarf->file->elf, name);

	/* This fails harmlessly if the section is not, or is no longer, compressed. */
	if (dwarf->has_package)
		elf_compress(section, 0, 0);
	const Elf_Data *data = elf_getdata(section, NULL);

	return data && data->d_buf ? bytes_of(data->d_buf, data->d_size) : bytes_of(NULL, 0);
}
