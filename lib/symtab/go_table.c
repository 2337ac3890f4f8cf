#include "symtab/go_table.h"

#include "base/cursor.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* The tables that the header points to, in its order. The runtime's module data has them too. */
enum part { PART_NAMES, PART_UNITS, PART_PATHS, PART_VALUES, PART_FUNCTIONS, PARTS };

/* Places in the runtime's module data, in words. */
enum {
	MODULE_NAMES = 1,
	MODULE_MAX_PC = 21,
	MODULE_TEXT = 22,
	/* The base of the functions' further data is among these, depending on the release. */
	MODULE_DATA_FIRST = 38,
	MODULE_DATA_LAST = 47,
};

enum {
	FLAG_TOP_FRAME = 1, /* the function has no caller */
	INLINE_INDEXES = 2, /* which of a function's further tables of values has them */
	INLINE_TREE = 3,    /* and which piece of its further data they refer to */
};

struct go_table {
	const struct elf_file *file;
	bool is_1_18;
	uint8_t word, instruction_unit; /* in bytes */
	uint64_t function_count;
	struct bytes parts[PARTS];
	uint64_t text;	    /* what the functions' offsets count from */
	uint64_t data_base; /* likewise for their further data; 0 if it was not found */
};

struct function {
	uint64_t start, limit; /* the latter is where the next one starts */
	uint32_t name, unit, line;
	uint8_t flags;
	/* These are offsets of tables of values, or 0. */
	uint32_t frame_sizes, paths, lines, inline_indexes;
	uint32_t inline_tree; /* UINT32_MAX if it has none */
};

struct inlined_call {
	uint32_t name, call_offset, function_line;
};

static struct cursor part_at(const struct go_table *table, enum part part, uint64_t offset)
{
	struct cursor in = cursor_of(table->parts[part], false);

	cursor_skip(&in, offset);
	return in;
}

static const char *string_at(const struct go_table *table, enum part part, uint64_t offset)
{
	struct cursor in = part_at(table, part, offset);

	return cursor_string(&in);
}

/* The file from a linked address on. */
static struct cursor file_at(const struct elf_file *file, uint64_t address)
{
	struct cursor in = cursor_of(elf_file_bytes(file), false);
	uint64_t offset;

	cursor_skip(&in, elf_file_offset(file, address, &offset) ? offset : UINT64_MAX);
	return in;
}

static uint32_t u32_in(struct bytes array, size_t index, uint32_t otherwise)
{
	return index < array.size / sizeof(uint32_t)
		       ? load_u32(array.data + index * sizeof(uint32_t))
		       : otherwise;
}

/* The index may be the count, for the end of the last function. */
static uint64_t function_start(const struct go_table *table, uint64_t index)
{
	return table->text + u32_in(table->parts[PART_FUNCTIONS], 2 * index, 0);
}

static bool read_function(const struct go_table *table, uint64_t index, struct function *function)
{
	struct cursor in = part_at(table, PART_FUNCTIONS,
				   u32_in(table->parts[PART_FUNCTIONS], 2 * index + 1, UINT32_MAX));

	function->start = table->text + cursor_u32(&in);
	function->limit = function_start(table, index + 1);
	function->name = cursor_u32(&in);
	cursor_skip(&in, 8); /* its arguments, and its deferred calls */
	function->frame_sizes = cursor_u32(&in);
	function->paths = cursor_u32(&in);
	function->lines = cursor_u32(&in);
	uint32_t table_count = cursor_u32(&in);

	function->unit = cursor_u32(&in);
	function->line = table->is_1_18 ? 0 : cursor_u32(&in);
	cursor_u8(&in); /* its role in the runtime */
	function->flags = cursor_u8(&in);
	cursor_u8(&in);
	uint8_t data_count = cursor_u8(&in);

	function->inline_indexes = u32_in(cursor_array(&in, table_count, 4), INLINE_INDEXES, 0);
	function->inline_tree = u32_in(cursor_array(&in, data_count, 4), INLINE_TREE, UINT32_MAX);
	return !in.overrun && function->start == function_start(table, index) &&
	       function->start < function->limit;
}

/* Walks a table that gives a value for each stretch of a function's code. */
struct values {
	struct cursor in;
	uint8_t instruction_unit;
	uint64_t limit;
	bool has_begun;

	uint64_t start, end;
	uint32_t value; /* UINT32_MAX stands for none */
};

static struct values values_of(const struct go_table *table, const struct function *function,
			       uint32_t offset)
{
	return (struct values){ .in = part_at(table, PART_VALUES, offset ?: UINT64_MAX),
				.instruction_unit = table->instruction_unit,
				.limit = function->limit,
				.end = function->start,
				.value = UINT32_MAX };
}

static bool next_value(struct values *values)
{
	uint32_t change = cursor_leb128(&values->in, false);
	uint64_t size = cursor_leb128(&values->in, false) * values->instruction_unit;

	if (values->in.overrun || (!change && values->has_begun) ||
	    size > values->limit - values->end)
		return false;
	values->has_begun = true;
	values->value += change & 1 ? ~(change >> 1) : change >> 1;
	values->start = values->end;
	values->end += size;
	return true;
}

static uint32_t value_at(const struct go_table *table, const struct function *function,
			 uint32_t offset, uint64_t address)
{
	for (struct values values = values_of(table, function, offset); next_value(&values);)
		if (address < values.end)
			return values.value;
	return UINT32_MAX;
}

/* What lies between this and the next function may be code that is not Go's. */
static uint64_t function_end(const struct go_table *table, const struct function *function)
{
	struct values values = values_of(table, function, function->frame_sizes);

	while (next_value(&values))
		;
	return values.end;
}

static bool starts_name(const struct go_table *table, uint32_t offset)
{
	return offset && *string_at(table, PART_NAMES, offset) &&
	       !*string_at(table, PART_NAMES, offset - 1);
}

/* False unless the entry makes sense. */
static bool read_call(const struct go_table *table, const struct function *function, uint32_t index,
		      struct inlined_call *call)
{
	struct cursor in = file_at(table->file, table->data_base + function->inline_tree);

	cursor_array(&in, index, table->is_1_18 ? 20 : 16);
	cursor_skip(&in, table->is_1_18 ? 12 : 4);
	call->name = cursor_u32(&in);
	call->call_offset = cursor_u32(&in);
	call->function_line = table->is_1_18 ? 0 : cursor_u32(&in);
	return table->data_base && !in.overrun && starts_name(table, call->name) &&
	       call->call_offset < function->limit - function->start;
}

/* Whether the first inlined calls can be read with the present `data_base`. */
static bool fits_data_base(const struct go_table *table)
{
	enum { CALLS_TRIED = 64 };
	struct inlined_call call;
	struct function function;
	size_t tried = 0;

	for (uint64_t i = 0; i < table->function_count && tried < CALLS_TRIED; i++) {
		if (!read_function(table, i, &function) || function.inline_tree == UINT32_MAX)
			continue;
		tried++;
		if (!read_call(table, &function, 0, &call))
			return false;
	}
	return true;
}

/* In a position-independent binary, lld leaves the value of a pointer to these alone. */
static struct cursor relocations_of(const struct elf_file *file)
{
	struct bytes section = elf_file_section_bytes(file, ".rela.dyn");

	return cursor_of(gelf_getclass(file->elf) == ELFCLASS64 ? section : bytes_of(NULL, 0),
			 false);
}

static bool next_relocation(struct cursor *in, uint64_t *address, uint64_t *value)
{
	*address = cursor_u64(in);
	cursor_u64(in); /* its type and symbol */
	*value = cursor_u64(in);
	return !in->overrun;
}

/* Takes what the table needs from the module data at an address. False if that is not it. */
static bool try_module(struct go_table *table, uint64_t address, uint64_t names_address)
{
	uint64_t words[MODULE_DATA_LAST + 1], place, value;
	struct cursor in = file_at(table->file, address);

	for (size_t i = 0; i < COUNT_OF(words); i++)
		words[i] = cursor_uint(&in, table->word);
	for (in = relocations_of(table->file); next_relocation(&in, &place, &value);)
		if ((place - address) / table->word < COUNT_OF(words) && value)
			words[(place - address) / table->word] = value;
	table->text = words[MODULE_TEXT];
	/* The ends differ where the linker has split the code, and offsets no longer lead to it. */
	if (words[MODULE_NAMES] != names_address ||
	    words[MODULE_MAX_PC] != function_start(table, table->function_count))
		return false;
	for (size_t i = MODULE_DATA_FIRST; i <= MODULE_DATA_LAST; i++) {
		table->data_base = words[i];
		if (table->data_base && fits_data_base(table))
			return true;
	}
	table->data_base = 0;
	return true;
}

/* Only a symbol marks the module data in all releases, but it starts with the header's address. */
static bool find_module(struct go_table *table, uint64_t header, uint64_t names)
{
	static const char *const sections[] = { ".go.module", ".noptrdata" };
	uint64_t place, value;
	GElf_Shdr section;

	for (size_t i = 0; i < COUNT_OF(sections); i++) {
		struct cursor in =
			cursor_of(elf_file_section_bytes(table->file, sections[i]), false);

		if (!elf_file_section(table->file, sections[i], &section))
			continue;
		for (place = section.sh_addr; cursor_left(&in); place += table->word)
			if (cursor_uint(&in, table->word) == header &&
			    try_module(table, place, names))
				return true;
	}
	for (struct cursor in = relocations_of(table->file); next_relocation(&in, &place, &value);)
		if (value == header && try_module(table, place, names))
			return true;
	return false;
}

static bool try_header(struct go_table *table, struct bytes all, uint64_t address)
{
	struct cursor in = cursor_of(all, false);
	uint32_t magic = cursor_u32(&in);
	uint16_t padding = cursor_u16(&in);

	table->is_1_18 = magic == MAGIC_1_18;
	table->instruction_unit = cursor_u8(&in);
	table->word = cursor_u8(&in);
	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || padding ||
	    (table->word != 4 && table->word != 8))
		return false;
	table->function_count = cursor_uint(&in, table->word);
	cursor_array(&in, 2, table->word); /* the number of files, and a word that is not used */
	for (size_t i = 0; i < PARTS; i++) {
		struct cursor part = cursor_of(all, false);

		cursor_skip(&part, cursor_uint(&in, table->word));
		table->parts[i] = cursor_rest(&part);
	}
	return table->function_count < table->parts[PART_FUNCTIONS].size / 8 &&
	       find_module(table, address, address + all.size - table->parts[PART_NAMES].size);
}

/* A linker other than Go's may put the table anywhere in a section that it shares. */
static bool try_section(struct go_table *table, const char *name)
{
	struct bytes all = elf_file_section_bytes(table->file, name);
	GElf_Shdr section;

	if (!elf_file_section(table->file, name, &section))
		return false;
	for (size_t at = 0; at + sizeof(uint32_t) <= all.size; at += sizeof(uint32_t))
		if ((load_u32(all.data + at) | 1) == MAGIC_1_20 &&
		    try_header(table, bytes_of(all.data + at, all.size - at), section.sh_addr + at))
			return true;
	return false;
}

struct go_table *go_table_create(const struct elf_file *file)
{
	struct go_table table = { .file = file };

	if (!elf_file_is_go(file) ||
	    !(try_section(&table, ".gopclntab") || try_section(&table, ".data.rel.ro.gopclntab") ||
	      try_section(&table, ".data.rel.ro")))
		return NULL;
	return memcpy(xcalloc(1, sizeof(table)), &table, sizeof(table));
}

void go_table_destroy(struct go_table *table)
{
	free(table);
}

void go_table_add_symbols(const struct go_table *table, struct symbol_table *symbols)
{
	struct function function;

	for (uint64_t i = 0; i < table->function_count; i++) {
		if (!read_function(table, i, &function))
			continue;
		struct table_symbol symbol = { .start = function.start,
					       .end = function_end(table, &function),
					       .name = string_at(table, PART_NAMES, function.name),
					       .binding = STB_GLOBAL,
					       .is_code = true };

		if (*symbol.name && symbol.end > symbol.start)
			vec_push(&symbols->symbols, symbol);
	}
}

static bool find_function(const struct go_table *table, uint64_t address, struct function *function)
{
	uint64_t low = 0, high = table->function_count;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (function_start(table, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && read_function(table, low - 1, function) && address >= function->start &&
	       address < function->limit;
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_frame *frame)
{
	struct function function;
	struct inlined_call call;

	if (!find_function(table, address, &function))
		return false;
	uint32_t line = value_at(table, &function, function.lines, address);
	uint64_t file = value_at(table, &function, function.paths, address);
	uint32_t index = value_at(table, &function, function.inline_indexes, address);

	*frame = (struct go_frame){
		.name = string_at(table, PART_NAMES, function.name),
		.path = string_at(
			table, PART_PATHS,
			u32_in(table->parts[PART_UNITS], function.unit + file, UINT32_MAX)),
		.line = line,
		.function_line = function.line,
	};
	if (index != UINT32_MAX && read_call(table, &function, index, &call)) {
		frame->name = string_at(table, PART_NAMES, call.name);
		frame->function_line = call.function_line;
		frame->call = function.start + call.call_offset;
	}
	return line != UINT32_MAX;
}

uint64_t go_table_function_count(const struct go_table *table)
{
	return table->function_count;
}

bool go_table_read_frame_sizes(const struct go_table *table, uint64_t index,
			       struct go_frame_sizes *sizes)
{
	struct function function;

	if (!read_function(table, index, &function) || !function.frame_sizes)
		return false;
	struct values values = values_of(table, &function, function.frame_sizes);

	sizes->stretches.count = 0;
	while (next_value(&values))
		vec_push(&sizes->stretches,
			 (struct go_stretch){ .end = values.end, .frame_size = values.value });
	sizes->start = function.start;
	sizes->end = values.end;
	sizes->is_root = function.flags & FLAG_TOP_FRAME;
	return true;
}
