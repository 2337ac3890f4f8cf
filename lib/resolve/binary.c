#include "resolve/binary.h"

#include <lzma.h>

#include "base/cursor.h"
#include "resolve/dwarf/debug_info.h"
#include "resolve/dwarf/file.h"
#include "resolve/go_cfi.h"
#include "symtab/go_table.h"

struct binary {
	char *path; /* as recorded */
	struct build_id build_id;
	struct finder *finder;

	VEC(struct elf_file *) files;
	/* Each of these roles is filled by the first file that is fit for it, or is NULL. */
	struct elf_file *with_code, *with_symbols, *with_dwarf;
	bool searched_locally, asked_for_debug_file, asked_for_code;
	bool is_fitted; /* binary_fit_layout() has corrected the layout */

	struct symbol_index *symbols;
	struct debug_info *debug_info, *debug_info_with_lines; /* seldom both */
	struct unwind_table *unwind_table;
	struct dwarf_file *frames; /* .debug_frame, once the unwind table has asked for it */
	struct go_table *go_table;
	bool has_read_go_table;
	struct buffer go_frames; /* a .debug_frame that was made from that */

	bool has_changed;
	uint64_t next_check; /* of the files' status, on CLOCK_MONOTONIC_COARSE */
};

struct binary *binary_create(struct finder *finder, const char *path, const struct build_id *id)
{
	struct binary *binary = xcalloc(1, sizeof(*binary));

	*binary = (struct binary){ .path = xstrdup(path), .build_id = *id, .finder = finder };
	return binary;
}

void binary_destroy(struct binary *binary)
{
	if (!binary)
		return;
	symbol_index_destroy(binary->symbols);
	unwind_table_destroy(binary->unwind_table);
	debug_info_destroy(binary->debug_info);
	debug_info_destroy(binary->debug_info_with_lines);
	dwarf_file_close(binary->frames);
	go_table_destroy(binary->go_table);
	buffer_release(&binary->go_frames);
	vec_each(file, &binary->files)
		elf_file_close(*file);
	vec_release(&binary->files);
	free(binary->path);
	free(binary);
}

static bool fill_role(struct elf_file **role, struct elf_file *file, bool is_fit)
{
	if (*role || !is_fit)
		return false;
	*role = file;
	return true;
}

void binary_add_file(struct binary *binary, struct elf_file *file)
{
	bool has_dwarf = has_debug_section(file, "info");
	bool is_useful = fill_role(&binary->with_code, file, file->has_code);
	bool has_symbols = elf_file_section(file, ".symtab", NULL);

	/* The program may have kept only some of its symbols. */
	if (has_symbols && has_dwarf && !binary->with_dwarf)
		binary->with_symbols = NULL;
	is_useful |= fill_role(&binary->with_symbols, file, has_symbols);
	is_useful |= fill_role(&binary->with_dwarf, file, has_dwarf);
	if (file->build_id.size) /* which may be longer than what was recorded */
		binary->build_id = file->build_id;
	if (is_useful)
		vec_push(&binary->files, file);
	else
		elf_file_close(file);
}

const struct build_id *binary_build_id(const struct binary *binary)
{
	return &binary->build_id;
}

static bool is_complete(const struct binary *binary)
{
	return binary->with_code && binary->with_symbols && binary->with_dwarf;
}

/* A path_taker that takes a file with the same build id, until nothing is lacking. */
static bool offer_file(void *context, const char *path)
{
	struct binary *binary = context;
	struct elf_file *file = elf_file_open(path);

	if (file && build_id_matches(&file->build_id, &binary->build_id))
		binary_add_file(binary, file);
	else
		elf_file_close(file);
	return is_complete(binary);
}

struct debug_link {
	struct binary *binary;
	uint32_t checksum;
};

static bool offer_linked_file(void *context, const char *path)
{
	struct debug_link *link = context;

	if (link->binary->build_id.size)
		return offer_file(link->binary, path);
	AUTO_ELF struct elf_file *file = elf_file_open(path);
	struct bytes all = file ? elf_file_bytes(file) : bytes_of(NULL, 0);

	if (file && lzma_crc32(all.data, all.size, 0) == link->checksum)
		binary_add_file(link->binary, TAKE(file));
	return is_complete(link->binary);
}

static bool try_beside(struct debug_link *link, const char *path, const char *name)
{
	const struct finder *finder = link->binary->finder;
	int length = (int)(basename(path) - path);

	return finder_try(finder, offer_linked_file, link, "%.*s%s", length, path, name) ||
	       finder_try(finder, offer_linked_file, link, "%.*s.debug/%s", length, path, name) ||
	       finder_try(finder, offer_linked_file, link, "/usr/lib/debug%.*s%s", length, path,
			  name);
}

static void follow_debug_link(struct binary *binary)
{
	const struct elf_file *code = binary->with_code;
	struct cursor section = cursor_of(elf_file_section_bytes(code, ".gnu_debuglink"),
					  elf_file_is_big_endian(code));
	const char *name = cursor_string(&section);

	cursor_skip(&section, -(strlen(name) + 1) % 4);
	struct debug_link link = { .binary = binary, .checksum = cursor_u32(&section) };

	if (section.overrun || try_beside(&link, code->path, name) ||
	    (strcmp(code->path, binary->path) != 0 && try_beside(&link, binary->path, name)))
		return;
	vec_each(directory, &finder_options(binary->finder)->debug_directories)
		finder_try(binary->finder, offer_linked_file, &link, "%s/%s", *directory, name);
}

static void search_locally(struct binary *binary)
{
	if (binary->searched_locally || is_complete(binary))
		return;
	binary->searched_locally = true;
	if (!finder_try_build_id(binary->finder, &binary->build_id, offer_file, binary) &&
	    !finder_try(binary->finder, offer_file, binary, "/usr/lib/debug%s.debug",
			binary->path) &&
	    binary->with_code)
		follow_debug_link(binary);
}

/* Looks on this machine, and then asks debuginfod, until some file fills the role. */
static const struct elf_file *file_in_role(struct binary *binary, struct elf_file **role)
{
	bool is_code = role == &binary->with_code;
	bool *has_asked = is_code ? &binary->asked_for_code : &binary->asked_for_debug_file;

	if (!*role)
		search_locally(binary);
	if (!*role && !*has_asked) {
		*has_asked = true;
		finder_try_download(binary->finder,
				    is_code ? DOWNLOAD_EXECUTABLE : DOWNLOAD_DEBUG_FILE,
				    &binary->build_id, binary->path, offer_file, binary);
	}
	return *role;
}

const struct elf_file *binary_code(struct binary *binary)
{
	return file_in_role(binary, &binary->with_code);
}

const struct elf_file *binary_layout(struct binary *binary)
{
	return binary_code(binary) ?: file_in_role(binary, &binary->with_symbols) ?: binary->with_dwarf;
}

void binary_fit_layout(struct binary *binary, const struct space *space,
		       const struct module *module)
{
	AUTO_VEC VEC(struct elf_mapping) code = {};

	if (binary->is_fitted || binary_code(binary) || !binary_layout(binary))
		return;
	for (const struct mapping *mapping = NULL; (mapping = space_next(space, mapping));)
		if (mapping->module == module && mapping->is_code)
			vec_push(&code, (struct elf_mapping){ .address = mapping->start,
							      .size = mapping->end - mapping->start,
							      .offset = mapping->offset });
	binary->is_fitted = code.count;
	if (code.count)
		elf_file_fit_to_mappings((struct elf_file *)binary_layout(binary), code.items,
					 code.count);
}

/*
 * Another build shows at once by its id, and a large file takes a while to write. An occasional
 * stat() is then enough.
 */
static uint64_t check_interval(const struct binary *binary)
{
	bool is_large = binary->with_code && elf_file_bytes(binary->with_code).size > 64 * MIB;

	return binary->build_id.size ? 10 * NS_PER_MS : is_large ? NS_PER_MS : 0;
}

bool binary_has_changed(struct binary *binary)
{
	uint64_t now = clock_now(CLOCK_MONOTONIC_COARSE);
	bool is_due = now >= binary->next_check;

	if (is_due)
		binary->next_check = now + check_interval(binary);
	vec_each(file, &binary->files)
		binary->has_changed = binary->has_changed ||
				      (is_due && elf_file_has_changed(*file)) ||
				      elf_file_looks_changed(*file);
	return binary->has_changed;
}

/* MiniDebugInfo: the symbols that .dynsym lacks, in a small ELF file compressed with xz. */
static struct symbol_section *open_embedded_symbols(struct binary *binary)
{
	enum { STEP = MIB, UNPACKED_MAX = 256 * MIB };
	struct bytes packed = elf_file_section_bytes(binary->with_code, ".gnu_debugdata");
	lzma_stream stream = { .next_in = packed.data, .avail_in = packed.size };
	AUTO(buffer_release) struct buffer image = {};
	lzma_ret result =
		packed.size ? lzma_stream_decoder(&stream, UNPACKED_MAX, 0) : LZMA_DATA_ERROR;

	while (result == LZMA_OK && image.size < UNPACKED_MAX) {
		stream.next_out = (uint8_t *)buffer_room(&image, STEP);
		stream.avail_out = STEP;
		result = lzma_code(&stream, LZMA_FINISH);
		image.size = stream.total_out;
	}
	lzma_end(&stream);
	struct elf_file *file = result == LZMA_STREAM_END
					? elf_file_from_bytes(binary->path, buffer_bytes(&image))
					: NULL;

	if (!file)
		return NULL;
	vec_push(&binary->files, file);
	return symbol_section_open(file, SHT_SYMTAB);
}

const struct go_table *binary_go_table(struct binary *binary)
{
	if (!binary->has_read_go_table && binary->with_code) {
		binary->go_table = go_table_create(binary->with_code);
		binary->has_read_go_table = true;
	}
	return binary->go_table;
}

struct symbol_index *binary_symbols(struct binary *binary, struct job_pool *pool)
{
	if (binary->symbols)
		return binary->symbols;
	search_locally(binary);

	const struct elf_file *full = file_in_role(binary, &binary->with_symbols),
			      *code = binary->with_code;
	struct symbol_sources sources = {
		.symtab = full ? symbol_section_open(full, SHT_SYMTAB) : NULL,
		.layout = code ?: full,
		.code = code,
		.cfi = code ? binary_unwind_table(binary) : NULL,
	};

	if (!sources.symtab && code) {
		sources.symtab = open_embedded_symbols(binary);
		sources.dynsym = symbol_section_open(code, SHT_DYNSYM);
		if (binary_go_table(binary))
			go_table_add_symbols(binary->go_table, &sources.others);
	} else if (full) {
		sources.dynsym = symbol_section_open(full, SHT_DYNSYM);
	}
	return binary->symbols = symbol_index_create(sources, pool);
}

struct debug_info *binary_debug_info(struct binary *binary, struct job_pool *pool, bool with_lines)
{
	struct debug_info **info =
		with_lines ? &binary->debug_info_with_lines : &binary->debug_info;

	if (!*info && file_in_role(binary, &binary->with_dwarf))
		*info = debug_info_create(binary->with_dwarf, binary->path, binary->finder, pool,
					  with_lines);
	return *info;
}

/* A debug_frame_opener. The section is in the file that ran, or else in its debug file. */
static struct cfi *open_debug_frames(void *context)
{
	struct binary *binary = context;
	bool is_with_code = has_debug_section(binary->with_code, "frame");

	/* Go's own table is never stripped, and unlike its DWARF says where a stack ends. */
	if (binary_go_table(binary))
		go_cfi_write(binary->go_table, binary->with_code->header.e_machine,
			     &binary->go_frames);
	if (binary->go_frames.size)
		return cfi_from_debug_frame(binary->with_code, buffer_bytes(&binary->go_frames), 0);
	if (!is_with_code && !file_in_role(binary, &binary->with_dwarf))
		return NULL;
	struct elf_file *file = is_with_code ? binary->with_code : binary->with_dwarf;
	struct bytes frames = dwarf_file_open_frames(file, &binary->frames);

	return cfi_from_debug_frame(file, frames, dwarf_file_first_code(binary->frames));
}

struct unwind_table *binary_unwind_table(struct binary *binary)
{
	if (!binary->unwind_table && binary_code(binary))
		binary->unwind_table =
			unwind_table_create(binary->with_code, open_debug_frames, binary);
	return binary->unwind_table;
}

/* This is not worth a download, so it makes do with the files that have been found. */
uint64_t binary_function_start(struct binary *binary, uint64_t address)
{
	return binary->with_code ? unwind_table_function_start(binary_unwind_table(binary), address)
				 : 0;
}
