#include "resolve/dwarf/file.h"

#include <libdeflate.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zstd.h>

#include "base/cursor.h"
#include "resolve/dwarf/image.h"
#include "resolve/dwarf/relocate.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Before Linux 5.14 it fails, which does no harm. */
#endif

enum {
	NOT_COMPRESSED = 0,
	COMPRESSED_WITH_ZSTD = 2, /* ELFCOMPRESS_ZSTD */
	/* These are the highest ratios that the two methods can reach. */
	DEFLATE_RATIO = 1032,
	ZSTD_RATIO = 32768,
	USUAL_RATIO = 8, /* A size beyond this may be damaged, and gets no memory in advance. */
};

/* A debug section as the file stores it. */
struct section {
	const char *name; /* the part after ".debug_" */
	size_t index;
	unsigned method; /* of compression */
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
	bool needs_relocating;

	section_vec sections; /* those to copy, if any is compressed or needs relocating */
	struct buffer image;  /* the copy, if one was needed */
	Elf *image_elf;
};

/* The part of a section's name after ".debug_" or ".zdebug_", or NULL for any other section. */
static const char *debug_name(const char *name)
{
	return starts_with(name, ".debug_") || starts_with(name, ".zdebug_") ? strchr(name, '_') + 1
									     : NULL;
}

/* "" for a section without contents. */
static const char *section_name(Elf *elf, Elf_Scn *section)
{
	GElf_Shdr header;
	const char *name = elf_section_name(elf, section, &header);

	return header.sh_type == SHT_NOBITS ? "" : name;
}

static Elf_Scn *find_section(Elf *elf, const char *name)
{
	Elf_Scn *section = NULL;

	while ((section = elf_nextscn(elf, section)))
		if (!strcmp(debug_name(section_name(elf, section)) ?: "", name))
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
	const char *name = section_name(file->elf, section);
	const Elf_Data *data = debug_name(name) ? elf_rawdata(section, NULL) : NULL;

	if (!data || !data->d_buf)
		return (struct section){};
	struct cursor in = cursor_of(bytes_of(data->d_buf, data->d_size), true);
	struct section result = { .name = debug_name(name),
				  .index = elf_ndxscn(section),
				  .size = data->d_size };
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

/* Takes the page faults off the thread that inflates a section. */
static void provide_pages(void *context)
{
	const struct section *section = context;
	size_t before = (uintptr_t)section->contents % getpagesize();

	madvise(section->contents - before, MIN(section->size, USUAL_RATIO * section->stored.size),
		MADV_POPULATE_WRITE);
}

/* The largest section, usually .debug_info, takes longer than all the others together. */
static void inflate_sections(const section_vec *sections, struct job_pool *pool)
{
	struct section *largest = sections->items;
	struct job providing;

	vec_each(section, sections)
		largest = section->size > largest->size ? section : largest;
	job_start(&providing, pool, provide_pages, largest);
	vec_each(section, sections)
		if (section != largest)
			job_start(&section->inflating, pool, inflate_section, section);
	inflate_section(largest);
	job_finish(&providing);
	vec_each(section, sections)
		job_finish(&section->inflating);
}

static struct error *damaged(const struct section *section)
{
	return error_new(".debug_%s is damaged, or compressed in an unknown way", section->name);
}

static struct error *make_image(struct dwarf_file *dwarf, struct job_pool *pool)
{
	const section_vec *sections = &dwarf->sections;
	AUTO_FREE struct image_section *layout = xcalloc(sections->count, sizeof(*layout));

	for (size_t i = 0; i < sections->count; i++) {
		const struct section *section = &sections->items[i];

		if (!has_possible_size(section))
			return damaged(section);
		layout[i] = (struct image_section){ .name = section->name,
						    .contents.size = section->size };
	}
	dwarf_image_make(dwarf->file, layout, sections->count, &dwarf->image);
	for (size_t i = 0; i < sections->count; i++)
		sections->items[i].contents = layout[i].place;
	inflate_sections(sections, pool);
	vec_each(section, sections) {
		if (!section->is_inflated)
			return damaged(section);
		if (dwarf->needs_relocating && !relocate_section(dwarf->file, section->index,
								 section->contents, section->size))
			return error_new(
				"the relocations of .debug_%s are damaged, or for neither x86-64 nor arm64",
				section->name);
	}
	dwarf->image_elf = elf_memory(dwarf->image.data, dwarf->image.size);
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

static bool is_needed(const char *name, bool with_lines)
{
	static const char *const needed[] = { "info",	 "types",	"abbrev",  "addr",
					      "aranges", "line_str",	"ranges",  "rnglists",
					      "str",	 "str_offsets", "cu_index" };

	for (size_t i = 0; i < COUNT_OF(needed); i++)
		if (!strcmp(name, needed[i]))
			return true;
	return ends_with(name, ".dwo") || (with_lines && !strcmp(name, "line"));
}

static struct dwarf_file *create(struct elf_file *file)
{
	struct dwarf_file *dwarf = xcalloc(1, sizeof(*dwarf));

	*dwarf = (struct dwarf_file){ .file = file, .first_code = first_code_address(file->elf) };
	return dwarf;
}

struct dwarf_file *dwarf_file_prepare(struct elf_file *file, bool with_lines)
{
	struct dwarf_file *dwarf = create(file);
	bool is_compressed = false;

	dwarf->needs_relocating =
		file->header.e_type == ET_REL && elf_file_section(file, ".rela.debug_info", NULL);
	for (Elf_Scn *next = NULL; (next = elf_nextscn(file->elf, next));) {
		struct section section = read_section(file, next);

		is_compressed |= section.method != NOT_COMPRESSED;
		if (section.name && is_needed(section.name, with_lines))
			vec_push(&dwarf->sections, section);
	}
	if (!is_compressed && !dwarf->needs_relocating)
		dwarf->sections.count = 0;
	return dwarf;
}

bool dwarf_file_can_load_apart(const struct dwarf_file *dwarf)
{
	return dwarf->sections.count && !dwarf->needs_relocating;
}

struct error *dwarf_file_load_sections(struct dwarf_file *dwarf, struct job_pool *pool)
{
	return dwarf->sections.count ? make_image(dwarf, pool) : NULL;
}

struct error *dwarf_file_load(struct dwarf_file *dwarf, struct job_pool *pool)
{
	TRY(dwarf_file_load_sections(dwarf, pool));
	dwarf->dwarf = dwarf_begin_elf(dwarf->image_elf ?: dwarf->file->elf, DWARF_C_READ, NULL);
	return dwarf->dwarf ? NULL : error_new("%s", dwarf_errmsg(-1));
}

struct error *dwarf_file_open(struct elf_file *file, struct dwarf_file **result)
{
	*result = dwarf_file_prepare(file, false);
	return dwarf_file_load(*result, NULL);
}

struct bytes dwarf_file_open_frames(struct elf_file *file, struct dwarf_file **result)
{
	struct dwarf_file *dwarf = *result = create(file);
	struct section frames = read_section(file, find_section(file->elf, "frame"));

	if (!frames.name || !has_possible_size(&frames))
		return bytes_of(NULL, 0);
	if (frames.method == NOT_COMPRESSED)
		return frames.stored;
	void *contents = buffer_extend(&dwarf->image, frames.size);

	return bytes_of(contents, inflate_into(&frames, contents) ? frames.size : 0);
}

void dwarf_file_close(struct dwarf_file *dwarf)
{
	if (!dwarf)
		return;
	dwarf_end(dwarf->dwarf);
	elf_end(dwarf->image_elf);
	buffer_release(&dwarf->image);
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

struct bytes dwarf_file_section(const struct dwarf_file *dwarf, const char *name)
{
	Elf_Scn *section = find_section(dwarf->image_elf ?: dwarf->file->elf, name);
	const Elf_Data *data = elf_getdata(section, NULL);

	return data && data->d_buf ? bytes_of(data->d_buf, data->d_size) : bytes_of(NULL, 0);
}
