#include "resolve/dwarf/shared.h"

#include <dwarf.h>

#include "base/cursor.h"

struct dwarf_shared {
	struct elf_file *file; /* NULL if there is none */
	struct dwarf_file *dwarf;
	bool has_dies; /* otherwise it holds only strings */
	struct bytes strings;
};

struct link {
	const char *name; /* NULL if there is none */
	struct build_id id;
	struct elf_file *file; /* once it is found */
};

/* DWARF 5's form: both files have this section, and the same checksum in it. */
static struct link supplement_of(const struct elf_file *file)
{
	struct cursor in = cursor_of(elf_file_section_bytes(file, ".debug_sup"), false);

	cursor_skip(&in, 3); /* the version, and which of the two it is */
	const char *name = cursor_string(&in);
	struct build_id id = build_id_of(cursor_bytes(&in, cursor_leb128(&in, false)));

	return (struct link){ .name = in.overrun ? NULL : name, .id = id };
}

static struct link link_of(const struct elf_file *file)
{
	struct cursor in = cursor_of(elf_file_section_bytes(file, ".gnu_debugaltlink"), false);

	if (!cursor_left(&in))
		return supplement_of(file);
	const char *name = cursor_string(&in);

	return (struct link){ .name = name, .id = build_id_of(cursor_rest(&in)) };
}

static bool take_if_linked(void *context, const char *path)
{
	struct link *link = context;
	AUTO_ELF struct elf_file *file = elf_file_open(path);

	if (!file)
		return false;
	struct link own = supplement_of(file);

	if (build_id_matches(own.name && !*own.name ? &own.id : &file->build_id, &link->id))
		link->file = TAKE(file);
	return link->file;
}

struct error *dwarf_shared_open(const struct dwarf_file *main, struct finder *finder,
				struct dwarf_shared **result)
{
	struct dwarf_shared *shared = *result = xcalloc(1, sizeof(*shared));
	struct link link = link_of(dwarf_file_elf(main));

	if (!link.name)
		return NULL;
	AUTO_FREE char *real = realpath(dwarf_file_elf(main)->path, NULL);
	int directory_length = real && link.name[0] != '/' ? (int)(basename(real) - real) : 0;

	if (!finder_try(finder, take_if_linked, &link, "%.*s%s", directory_length, real ?: "",
			link.name) &&
	    !finder_try_build_id(finder, &link.id, take_if_linked, &link) &&
	    !finder_try_download(finder, DOWNLOAD_DEBUG_FILE, &link.id, link.name, take_if_linked,
				 &link))
		return error_new(
			"the file that dwz made for it, %s, is missing or from another build",
			link.name);
	shared->file = link.file;
	struct error *error = dwarf_file_open(link.file, &shared->dwarf);

	if (error && elf_file_section(link.file, ".debug_info", NULL))
		return error_context(error, "%s", link.name);
	shared->has_dies = !error;
	error_destroy(error);
	shared->strings = dwarf_file_section(shared->dwarf, "str");
	if (shared->has_dies)
		dwarf_setalt(dwarf_file_handle(main), dwarf_file_handle(shared->dwarf));
	return NULL;
}

void dwarf_shared_close(struct dwarf_shared *shared)
{
	if (!shared)
		return;
	dwarf_file_close(shared->dwarf);
	elf_file_close(shared->file);
	free(shared);
}

static const char *string_of(const struct dwarf_shared *shared, Dwarf_Attribute *value)
{
	uint8_t size = 0;

	if (value->form != DW_FORM_GNU_strp_alt && value->form != DW_FORM_strp_sup)
		return dwarf_formstring(value);
	if (!shared->strings.size ||
	    dwarf_cu_info(value->cu, NULL, NULL, NULL, NULL, NULL, NULL, &size))
		return NULL;
	struct cursor offset =
		cursor_of(bytes_of(value->valp, size), elf_file_is_big_endian(shared->file));
	struct cursor strings = cursor_of(shared->strings, false);

	cursor_skip(&strings, cursor_uint(&offset, size));
	return cursor_left(&strings) ? cursor_string(&strings) : NULL;
}

const char *dwarf_shared_text(const struct dwarf_shared *shared, Dwarf_Die die, unsigned attribute)
{
	enum { REFERENCES_MAX = 16 };
	Dwarf_Attribute value;

	for (int i = 0; i < REFERENCES_MAX; i++) {
		if (dwarf_attr(&die, attribute, &value))
			return string_of(shared, &value);
		if (!dwarf_attr(&die, DW_AT_abstract_origin, &value) &&
		    !dwarf_attr(&die, DW_AT_specification, &value))
			break;
		if (value.form == DW_FORM_ref_sup4)
			value.form = DW_FORM_GNU_ref_alt;
		if ((value.form == DW_FORM_GNU_ref_alt && !shared->has_dies) ||
		    !dwarf_formref_die(&value, &die))
			break;
	}
	return NULL;
}
