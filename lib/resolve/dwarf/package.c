#include "resolve/dwarf/package.h"

#include <dwarf.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/map.h"
#include "os/file.h"
#include "resolve/dwarf/image.h"

/* .debug_cu_index: a table with a row for each unit, and a column for each section. */
struct unit_index {
	uint32_t version, column_count;
	struct bytes columns, offsets, sizes;
	struct map rows; /* by the unit's id; they count from 1 */
};

struct dwarf_package {
	const struct dwarf_file *main;
	struct elf_file *file;
	struct dwarf_file *contents;
	struct unit_index index;

	struct buffer stand_in_image;
	Elf *stand_in_elf;
	Dwarf *stand_ins;
	struct map stand_in_offsets; /* of their DIEs, by the unit's id */
	int unit_fd; /* All stand-ins name this descriptor, and each unit in turn is put there. */
};

static void read_index(struct bytes section, struct unit_index *index)
{
	struct cursor in = cursor_of(section, false);

	index->version = cursor_u32(&in);
	index->column_count = cursor_u32(&in);
	uint64_t row_count = cursor_u32(&in), slot_count = cursor_u32(&in);
	struct cursor ids = cursor_of(cursor_array(&in, slot_count, sizeof(uint64_t)), false);
	struct cursor rows = cursor_of(cursor_array(&in, slot_count, sizeof(uint32_t)), false);

	index->columns = cursor_array(&in, index->column_count, sizeof(uint32_t));
	index->offsets = cursor_array(&in, row_count, index->columns.size);
	index->sizes = cursor_array(&in, row_count, index->columns.size);
	while (!in.overrun && cursor_left(&ids)) {
		uint64_t id = cursor_u64(&ids), row = cursor_u32(&rows);

		if (row)
			map_put(&index->rows, id, 0, row);
	}
}

static uint32_t number_at(struct bytes numbers, uint64_t place)
{
	struct cursor in = cursor_of(numbers, false);

	cursor_array(&in, place, sizeof(uint32_t));
	return cursor_u32(&in);
}

/* A unit's part of one section, which the index knows by the number `kind`. */
static struct image_section part_of(const struct dwarf_package *package, uint64_t row,
				    uint32_t kind, const char *name)
{
	const struct unit_index *index = &package->index;
	struct cursor section = cursor_of(dwarf_file_section(package->contents, name), false);
	uint32_t size = 0;

	for (uint32_t column = 0; column < index->column_count && !size; column++) {
		uint64_t cell = (row - 1) * index->column_count + column;

		if (number_at(index->columns, column) == kind) {
			cursor_skip(&section, number_at(index->offsets, cell));
			size = number_at(index->sizes, cell);
		}
	}
	return (struct image_section){ .name = name, .contents = cursor_bytes(&section, size) };
}

/* All units share one table of strings. This copies one unit's, and gives them new offsets. */
static void copy_strings(const struct dwarf_package *package, struct bytes unit,
			 struct bytes old_offsets, struct buffer *offsets, struct buffer *strings)
{
	struct bytes all = dwarf_file_section(package->contents, "str.dwo");
	struct cursor in = cursor_of(old_offsets, false);
	size_t offset_size = number_at(unit, 0) == UINT32_MAX ? 8 : 4;

	if (package->index.version >= 5) /* The header is as long as two offsets. */
		buffer_add_bytes(offsets, cursor_array(&in, 2, offset_size));
	/* The limit is for a damaged file, which may list one long string again and again. */
	while (cursor_left(&in) && strings->size <= 2 * all.size) {
		struct cursor string = cursor_of(all, false);
		uint64_t offset = strings->size;

		cursor_skip(&string, cursor_uint(&in, offset_size));
		buffer_add(offsets, &offset, offset_size);
		buffer_add_string(strings, cursor_string(&string));
		buffer_add_char(strings, '\0');
	}
}

/* Returns a descriptor of the unit's .dwo file, or -1. */
static int extract_unit(const struct dwarf_package *package, uint64_t row)
{
	enum { INFO = 1, ABBREV = 3, LINE, LOCATIONS, STR_OFFSETS, RNGLISTS = 8 };
	bool has_lists = package->index.version >= 5;
	struct image_section info = part_of(package, row, INFO, "info.dwo");
	AUTO(buffer_release) struct buffer offsets = {};
	AUTO(buffer_release) struct buffer strings = {};
	AUTO(buffer_release) struct buffer image = {};

	copy_strings(package, info.contents,
		     part_of(package, row, STR_OFFSETS, "str_offsets.dwo").contents, &offsets,
		     &strings);
	struct image_section sections[] = {
		info,
		part_of(package, row, ABBREV, "abbrev.dwo"),
		part_of(package, row, LINE, "line.dwo"),
		part_of(package, row, LOCATIONS, has_lists ? "loclists.dwo" : "loc.dwo"),
		part_of(package, row, RNGLISTS, "rnglists.dwo"),
		{ .name = "str_offsets.dwo", .contents = buffer_bytes(&offsets) },
		{ .name = "str.dwo", .contents = buffer_bytes(&strings) },
	};

	dwarf_image_make(package->file, sections, COUNT_OF(sections), &image);
	return file_in_memory("unit.dwo", buffer_bytes(&image));
}

/* What a split unit needs from its skeleton. */
struct skeleton {
	uint64_t id; /* 0 if the unit is no skeleton */
	Dwarf_Half version;
	uint8_t address_size;
	Dwarf_Addr low_pc;
	Dwarf_Word address_base, ranges_base;
};

static struct skeleton read_skeleton(Dwarf_Die *die)
{
	struct skeleton unit = {};
	Dwarf_Attribute value;

	if (dwarf_cu_info(die->cu, &unit.version, NULL, NULL, NULL, &unit.id, &unit.address_size,
			  NULL))
		return (struct skeleton){};
	bool is_gnu = unit.version < 5;

	dwarf_lowpc(die, &unit.low_pc);
	dwarf_formudata(dwarf_attr(die, is_gnu ? DW_AT_GNU_addr_base : DW_AT_addr_base, &value),
			&unit.address_base);
	dwarf_formudata(
		dwarf_attr(die, is_gnu ? DW_AT_GNU_ranges_base : DW_AT_rnglists_base, &value),
		&unit.ranges_base);
	return unit;
}

enum { GNU_SKELETON = 1, DWARF5_SKELETON };

#define LEB128(number) (0x80 | ((number)&0x7f)), ((number) >> 7)

/* clang-format off */
static const uint8_t abbreviations[] = {
	GNU_SKELETON, DW_TAG_compile_unit, DW_CHILDREN_no,
	LEB128(DW_AT_GNU_dwo_id), DW_FORM_data8,
	LEB128(DW_AT_GNU_dwo_name), DW_FORM_string,
	DW_AT_low_pc, DW_FORM_addr,
	LEB128(DW_AT_GNU_addr_base), DW_FORM_sec_offset,
	LEB128(DW_AT_GNU_ranges_base), DW_FORM_sec_offset,
	0, 0,
	DWARF5_SKELETON, DW_TAG_skeleton_unit, DW_CHILDREN_no,
	DW_AT_dwo_name, DW_FORM_string,
	DW_AT_low_pc, DW_FORM_addr,
	DW_AT_addr_base, DW_FORM_sec_offset,
	DW_AT_rnglists_base, DW_FORM_sec_offset,
	0, 0,
	0,
};
/* clang-format on */

static void add_stand_in(struct dwarf_package *package, const struct skeleton *unit,
			 struct buffer *out)
{
	bool is_gnu = unit->version < 5;
	size_t start = out->size;

	buffer_add_u32(out, 0); /* the length */
	buffer_add_u16(out, unit->version);
	if (is_gnu) {
		buffer_add_u32(out, 0); /* where its abbreviations are */
		buffer_add_char(out, (char)unit->address_size);
	} else {
		buffer_add_char(out, DW_UT_skeleton);
		buffer_add_char(out, (char)unit->address_size);
		buffer_add_u32(out, 0);
		buffer_add_u64(out, unit->id);
	}
	map_put(&package->stand_in_offsets, unit->id, 0, out->size);
	buffer_add_char(out, is_gnu ? GNU_SKELETON : DWARF5_SKELETON);
	if (is_gnu)
		buffer_add_u64(out, unit->id);
	buffer_printf(out, "/proc/self/fd/%d%c", package->unit_fd, '\0');
	buffer_add(out, &unit->low_pc, MIN(unit->address_size, sizeof(unit->low_pc)));
	buffer_add_u32(out, unit->address_base);
	buffer_add_u32(out, unit->ranges_base);
	uint32_t length = out->size - start - sizeof(length);

	memcpy(out->data + start, &length, sizeof(length));
}

/* False if the package has none of the binary's units. */
static bool make_stand_ins(struct dwarf_package *package)
{
	const struct dwarf_file *binary = package->main;
	AUTO(buffer_release) struct buffer units = {};
	Dwarf_Die die;

	for (Dwarf_CU *unit = NULL;
	     !dwarf_get_units(dwarf_file_handle(binary), unit, &unit, NULL, NULL, &die, NULL);) {
		struct skeleton skeleton = read_skeleton(&die);

		if (map_get(&package->index.rows, skeleton.id, 0))
			add_stand_in(package, &skeleton, &units);
	}
	if (!units.size)
		return false;
	struct image_section sections[] = {
		{ .name = "info", .contents = buffer_bytes(&units) },
		{ .name = "abbrev", .contents = bytes_of(abbreviations, sizeof(abbreviations)) },
		{ .name = "addr", .contents = dwarf_file_section(binary, "addr") },
		{ .name = "ranges", .contents = dwarf_file_section(binary, "ranges") },
		{ .name = "rnglists", .contents = dwarf_file_section(binary, "rnglists") },
	};

	dwarf_image_make(package->file, sections, COUNT_OF(sections), &package->stand_in_image);
	package->stand_in_elf =
		elf_memory(package->stand_in_image.data, package->stand_in_image.size);
	package->stand_ins = dwarf_begin_elf(package->stand_in_elf, DWARF_C_READ, NULL);
	return true;
}

static bool load(struct dwarf_package *package)
{
	package->contents = dwarf_file_prepare(package->file, false);
	struct error *error = dwarf_file_load_sections(package->contents, NULL);

	if (!error && !elf_file_is_big_endian(package->file))
		read_index(dwarf_file_section(package->contents, "cu_index"), &package->index);
	error_destroy(error);
	return make_stand_ins(package);
}

struct dwarf_package *dwarf_package_open(const struct dwarf_file *main, const char *path)
{
	struct dwarf_package *package = xcalloc(1, sizeof(*package));

	*package =
		(struct dwarf_package){ .main = main,
					.file = elf_file_open(path),
					.unit_fd = file_in_memory("unit.dwo", bytes_of(NULL, 0)) };
	if (!package->file || !load(package))
		dwarf_package_close(TAKE(package));
	return package;
}

void dwarf_package_close(struct dwarf_package *package)
{
	if (!package)
		return;
	dwarf_end(package->stand_ins);
	elf_end(package->stand_in_elf);
	buffer_release(&package->stand_in_image);
	map_release(&package->stand_in_offsets);
	close_descriptor(&package->unit_fd);
	map_release(&package->index.rows);
	dwarf_file_close(package->contents);
	elf_file_close(package->file);
	free(package);
}

bool dwarf_package_find_unit(struct dwarf_package *package, Dwarf_Die *skeleton, Dwarf_Die *root)
{
	uint64_t id = read_skeleton(skeleton).id,
		 offset = map_get(&package->stand_in_offsets, id, 0);
	Dwarf_Die stand_in;

	if (!offset || !dwarf_offdie(package->stand_ins, offset, &stand_in))
		return false;
	AUTO_CLOSE int fd = extract_unit(package, map_get(&package->index.rows, id, 0));

	return dup3(fd, package->unit_fd, O_CLOEXEC) >= 0 &&
	       !dwarf_cu_info(stand_in.cu, NULL, NULL, NULL, root, NULL, NULL, NULL) && root->addr;
}
