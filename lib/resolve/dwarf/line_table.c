#include "resolve/dwarf/line_table.h"

#include <dwarf.h>

#include "base/arena.h"
#include "base/cursor.h"
#include "base/sort.h"

struct line_file {
	const char *name;
	uint64_t directory;
	const char *path; /* once asked for */
};

struct line_encoding {
	uint8_t instruction_size, range, first_special;
	int8_t base;
	struct bytes operand_counts;
};

struct line_sequence {
	uint64_t start, end;
	uint32_t first_mark, mark_count;
};

/* A row from which the program can be resumed. Keeping every row would take megabytes. */
struct line_mark {
	struct line_row row;
	const uint8_t *rest;
};

struct line_table {
	const char *unit_directory;
	string_vec directories;
	VEC(struct line_file) files;
	struct arena paths;

	struct cursor program;
	uint64_t first_code;
	struct line_encoding encoding;
	VEC(struct line_sequence) sequences;
	VEC(struct line_mark) marks;
};

struct header {
	const struct line_sections *sections;
	struct cursor in;
	size_t offset_size;
};

static ALWAYS_INLINE uint64_t take_unsigned(struct cursor *in)
{
	return cursor_leb128(in, false);
}

static const char *string_at(struct bytes section, uint64_t offset)
{
	struct cursor in = cursor_of(section, false);

	cursor_skip(&in, offset);
	return cursor_string(&in);
}

/* Reads one value of a version 5 entry, into `text` or as the result. */
static uint64_t take_value(struct header *header, uint64_t form, const char **text)
{
	struct cursor *in = &header->in;

	switch (form) {
	case DW_FORM_string:
		*text = cursor_string(in);
		return 0;
	case DW_FORM_strp:
	case DW_FORM_line_strp:
		*text = string_at(form == DW_FORM_strp ? header->sections->str
						       : header->sections->line_str,
				  cursor_uint(in, header->offset_size));
		return 0;
	case DW_FORM_udata:
		return take_unsigned(in);
	case DW_FORM_data1:
		return cursor_u8(in);
	case DW_FORM_data2:
		return cursor_u16(in);
	case DW_FORM_data4:
		return cursor_u32(in);
	case DW_FORM_data8:
		return cursor_u64(in);
	default: /* a checksum, a block, or something after which nothing can be read */
		cursor_skip(in, form == DW_FORM_data16	? 16
				: form == DW_FORM_block ? take_unsigned(in)
							: UINT64_MAX);
		return 0;
	}
}

static void take_entries(struct line_table *table, struct header *header, bool are_files)
{
	size_t column_count = cursor_u8(&header->in);
	const struct cursor columns = header->in;

	for (size_t i = 0; i < 2 * column_count; i++)
		take_unsigned(&header->in);
	for (uint64_t left = take_unsigned(&header->in); left && column_count; left--) {
		struct cursor column = columns;
		struct line_file entry = { .name = "" };

		for (size_t i = 0; i < column_count; i++) {
			uint64_t content = take_unsigned(&column);
			const char *text = "";
			uint64_t number = take_value(header, take_unsigned(&column), &text);

			if (content == DW_LNCT_path)
				entry.name = text;
			else if (content == DW_LNCT_directory_index)
				entry.directory = number;
		}
		if (header->in.overrun)
			return;
		if (are_files)
			vec_push(&table->files, entry);
		else
			vec_push(&table->directories, entry.name);
	}
}

/* Before version 5, entry 0 of each list is the unit's own, and is not written. */
static void take_old_entries(struct line_table *table, struct cursor *in)
{
	const char *name;

	vec_push(&table->directories, table->unit_directory);
	while (*(name = cursor_string(in)))
		vec_push(&table->directories, name);
	vec_push(&table->files, (struct line_file){ .name = "" });
	while (*(name = cursor_string(in))) {
		vec_push(&table->files,
			 (struct line_file){ .name = name, .directory = take_unsigned(in) });
		take_unsigned(in); /* its time */
		take_unsigned(in); /* and size */
	}
}

static void read_header(struct line_table *table, const struct line_sections *sections,
			uint64_t offset)
{
	struct cursor unit = cursor_of(sections->line, sections->swap);
	struct header header = { .sections = sections, .offset_size = 4 };
	struct line_encoding *encoding = &table->encoding;

	cursor_skip(&unit, offset);
	uint64_t size = cursor_u32(&unit);

	if (size == DWARF3_LENGTH_64_BIT) {
		size = cursor_u64(&unit);
		header.offset_size = 8;
	}
	unit = cursor_of(cursor_bytes(&unit, size), sections->swap);
	unsigned version = cursor_u16(&unit);

	if (version < 2 || version > 5)
		return;
	cursor_skip(&unit, version == 5 ? 2 : 0); /* the sizes of an address and of a segment */
	header.in =
		cursor_of(cursor_bytes(&unit, cursor_uint(&unit, header.offset_size)), unit.swap);
	encoding->instruction_size = cursor_u8(&header.in);
	cursor_skip(&header.in, version >= 4 ? 2 : 1); /* operations per instruction; is_stmt */
	encoding->base = (int8_t)cursor_u8(&header.in);
	encoding->range = cursor_u8(&header.in);
	encoding->first_special = cursor_u8(&header.in);
	encoding->operand_counts = cursor_bytes(&header.in, encoding->first_special - 1ULL);
	if (header.in.overrun || !encoding->range)
		return;
	table->program = unit;
	if (version < 5) {
		take_old_entries(table, &header.in);
	} else {
		take_entries(table, &header, false);
		take_entries(table, &header, true);
	}
}

struct line_table *line_table_create(const struct line_sections *sections, uint64_t offset,
				     const char *unit_directory)
{
	struct line_table *table = xcalloc(1, sizeof(*table));

	*table = (struct line_table){ .unit_directory = unit_directory ?: "",
				      .first_code = sections->first_code };
	read_header(table, sections, offset);
	return table;
}

void line_table_destroy(struct line_table *table)
{
	if (!table)
		return;
	vec_release(&table->directories);
	vec_release(&table->files);
	vec_release(&table->sequences);
	vec_release(&table->marks);
	arena_release(&table->paths);
	free(table);
}

const char *line_table_path(struct line_table *table, uint64_t number)
{
	struct line_file *file = number < table->files.count ? &table->files.items[number] : NULL;

	if (!file || !*file->name)
		return NULL;
	if (file->path || file->name[0] == '/')
		return file->path ?: file->name;
	const char *directory = file->directory < table->directories.count
					? table->directories.items[file->directory]
					: "";
	const char *root = file->directory && directory[0] != '/' ? table->unit_directory : "";
	AUTO_FREE char *path = xasprintf("%s%s%s%s%s", root, *root ? "/" : "", directory,
					 *directory ? "/" : "", file->name);

	return file->path = arena_copy(&table->paths, bytes_of_string(path));
}

enum { ROWS_PER_MARK = 16 };

/* Returns whether it ends the sequence. */
static ALWAYS_INLINE bool run_extended(struct cursor *in, struct line_row *row)
{
	struct cursor operation = cursor_of(cursor_bytes(in, take_unsigned(in)), in->swap);
	uint8_t opcode = cursor_u8(&operation);

	if (opcode == DW_LNE_set_address)
		row->address = cursor_left(&operation) == 4 ? cursor_u32(&operation)
							    : cursor_u64(&operation);
	return opcode == DW_LNE_end_sequence;
}

/* Runs the program up to its next row. False at the end of the sequence, which `row` then has. */
static ALWAYS_INLINE bool next_row(const struct line_encoding *encoding, struct cursor *in,
				   struct line_row *row)
{
	uint64_t step = encoding->instruction_size;

	while (cursor_left(in)) {
		uint8_t opcode = cursor_u8(in);

		/* These two are half of what gcc writes, and the switch predicts them badly. */
		if (opcode == DW_LNS_set_column && opcode < encoding->first_special) {
			take_unsigned(in);
			opcode = cursor_u8(in);
		}
		if (opcode == DW_LNS_negate_stmt && opcode < encoding->first_special)
			opcode = cursor_u8(in);
		if (opcode >= encoding->first_special) {
			opcode -= encoding->first_special;
			row->address += opcode / encoding->range * step;
			row->line += encoding->base + opcode % encoding->range;
			return true;
		}
		switch (opcode) {
		case 0:
			if (run_extended(in, row))
				return false;
			break;
		case DW_LNS_copy:
			return true;
		case DW_LNS_advance_pc:
			row->address += take_unsigned(in) * step;
			break;
		case DW_LNS_advance_line:
			row->line += cursor_leb128(in, true);
			break;
		case DW_LNS_set_file:
			row->file = take_unsigned(in);
			break;
		case DW_LNS_const_add_pc:
			row->address +=
				(UINT8_MAX - encoding->first_special) / encoding->range * step;
			break;
		case DW_LNS_fixed_advance_pc:
			row->address += cursor_u16(in);
			break;
		default:
			for (int left = encoding->operand_counts.data[opcode - 1]; left; left--)
				take_unsigned(in);
		}
	}
	return false;
}

static ALWAYS_INLINE void index_sequence(struct line_table *table, struct cursor *in)
{
	const struct line_encoding encoding = table->encoding;
	struct line_row row = { .file = 1, .line = 1 };
	size_t first = table->marks.count;

	for (size_t i = 0; next_row(&encoding, in, &row); i++)
		if (i % ROWS_PER_MARK == 0)
			vec_push(&table->marks, (struct line_mark){ .row = row, .rest = in->at });
	size_t count = table->marks.count - first;
	uint64_t start = count ? table->marks.items[first].row.address : 0;

	if (count && start >= table->first_code && start < row.address)
		vec_push(&table->sequences, (struct line_sequence){ .start = start,
								    .end = row.address,
								    .first_mark = first,
								    .mark_count = count });
	else
		table->marks.count = first;
}

void line_table_index(struct line_table *table)
{
	/* A row takes about four bytes. */
	vec_reserve(&table->marks, cursor_left(&table->program) / 4 / ROWS_PER_MARK);
	for (struct cursor in = table->program; cursor_left(&in);)
		index_sequence(table, &in);
	vec_sort_by_key(&table->sequences);
}

bool line_table_find(const struct line_table *table, uint64_t address, struct line_row *row)
{
	size_t after = vec_upper_bound(&table->sequences, start, address);

	if (!after || address >= table->sequences.items[after - 1].end)
		return false;
	const struct line_sequence *sequence = &table->sequences.items[after - 1];

	/* Of functions that the linker folded, the first gives the name, and so the lines. */
	while (sequence > table->sequences.items && sequence[-1].start == sequence->start &&
	       address < sequence[-1].end)
		sequence--;
	__typeof__(table->marks) marks = { .items = table->marks.items + sequence->first_mark,
					   .count = sequence->mark_count };

	after = vec_upper_bound(&marks, row.address, address);
	if (!after)
		return false;
	struct cursor in = table->program;
	struct line_row next = marks.items[after - 1].row;

	/* Of several rows at one address, the last is the one that holds. */
	in.at = marks.items[after - 1].rest;
	do
		*row = next;
	while (next_row(&table->encoding, &in, &next) && next.address <= address);
	return true;
}
