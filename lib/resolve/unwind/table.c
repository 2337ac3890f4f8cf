#include "resolve/unwind/table.h"

#include <dwarf.h>

#include "base/arena.h"
#include "base/cursor.h"
#include "base/map.h"

const struct unwind_rule missing_rule = { RULE_MISSING };
static const struct unwind_rule root_rule = { RULE_ROOT };

struct unwind_table {
	const struct elf_file *file;
	Dwarf_CFI *eh_frame, *debug_frame;
	debug_frame_opener *open_debug_frame;
	void *context;
	struct map rules;
	struct arena storage;
};

struct unwind_table *unwind_table_create(const struct elf_file *file, debug_frame_opener *open,
					 void *context)
{
	struct unwind_table *table = xcalloc(1, sizeof(*table));

	*table = (struct unwind_table){ file, dwarf_getcfi_elf(file->elf), NULL, open, context };
	return table;
}

void unwind_table_destroy(struct unwind_table *table)
{
	if (!table)
		return;
	dwarf_cfi_end(table->eh_frame);
	map_release(&table->rules);
	arena_release(&table->storage);
	free(table);
}

static void keep_expression(struct unwind_table *table, const Dwarf_Op *ops, size_t count,
			    struct unwind_value *value)
{
	value->operation_count = MIN(count, UINT8_MAX);
	value->operations = arena_copy(&table->storage, bytes_of(ops, count * sizeof(*ops)));
}

static bool fits_offset(uint64_t number)
{
	return (int64_t)number == (int32_t)number;
}

/* libdw gives every rule as an expression. Most are "saved at the CFA plus an offset". */
static struct unwind_value compact_register(struct unwind_table *table, uint8_t number,
					    const Dwarf_Op *ops, size_t count)
{
	bool is_value = ops[count - 1].atom == DW_OP_stack_value;
	struct unwind_value value = { .target = number,
				      .is_loaded = !is_value && ops[0].atom != DW_OP_regx };

	count -= is_value;
	if (count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst &&
	    fits_offset(ops[1].number))
		value.offset = (int32_t)ops[1].number;
	else if (count != 1 || ops[0].atom != DW_OP_call_frame_cfa)
		keep_expression(table, ops, count, &value);
	return value;
}

static const struct unwind_rule *
compact_frame(struct unwind_table *table, const struct unwind_target *target, Dwarf_Frame *frame)
{
	struct unwind_value saved[UNWIND_REGISTERS];
	Dwarf_Op storage[3], *ops;
	bool is_signal = false;
	size_t count;

	if (dwarf_frame_info(frame, NULL, NULL, &is_signal) != target->return_address ||
	    dwarf_frame_cfa(frame, &ops, &count) || !count)
		return NULL;
	struct unwind_rule rule = { is_signal ? RULE_SIGNAL : RULE_STEP };

	if (count == 1 && ops[0].atom == DW_OP_bregx && ops[0].number < UNWIND_REGISTERS &&
	    fits_offset(ops[0].number2))
		rule.cfa = (struct unwind_value){ (int32_t)ops[0].number2, ops[0].number };
	else
		keep_expression(table, ops, count, &rule.cfa);
	for (uint8_t number = 0; number < target->register_count; number++) {
		if (dwarf_frame_register(frame, number, storage, &ops, &count))
			return NULL;
		if (number == target->return_address && !count && ops)
			return &root_rule;
		/* "Undefined" counts as unchanged, since libdw says it of an untouched rbx. */
		if (!count)
			continue;
		struct unwind_value value = compact_register(table, number, ops, count);

		if (number != target->sp || value.is_loaded || value.operations || value.offset)
			saved[rule.saved_count++] = value;
	}
	rule.saved =
		arena_copy(&table->storage, bytes_of(saved, rule.saved_count * sizeof(*saved)));
	return arena_copy(&table->storage, bytes_of(&rule, sizeof(rule)));
}

static const struct unwind_rule *rule_from(struct unwind_table *table,
					   const struct unwind_target *target, Dwarf_CFI *cfi,
					   uint64_t address)
{
	AUTO_FREE Dwarf_Frame *frame = NULL;

	return cfi && !dwarf_cfi_addrframe(cfi, address, &frame)
		       ? compact_frame(table, target, frame)
		       : NULL;
}

static bool code_starts_with(const struct unwind_table *table, uint64_t offset, const char *bytes,
			     size_t size)
{
	struct cursor code = cursor_of(elf_file_bytes(table->file), false);

	cursor_skip(&code, offset);
	return bytes_equal(cursor_bytes(&code, size), bytes_of(bytes, size));
}

#define CODE_IS(offset, bytes) code_starts_with(table, offset, bytes, sizeof(bytes) - 1)

/* lld and mold write no tables for their stubs, which push up to two words to bind lazily. */
static const struct unwind_rule *stub_rule(const struct unwind_table *table,
					   const struct unwind_target *target, uint64_t offset)
{

	GElf_Shdr header;

	for (size_t i = 0; elf_plt_sections[i]; i++) {
		if (!elf_file_section(table->file, elf_plt_sections[i], &header) ||
		    offset - header.sh_offset >= header.sh_size)
			continue;
		uint64_t within = offset - header.sh_offset;

		if (!i && CODE_IS(header.sh_offset, "\xf3\x0f\x1e\xfa\x41\x53") && within < 32)
			return frameless_rule(target, (within >= 6) + (within >= 12)); /* mold's */
		if (!i && CODE_IS(header.sh_offset, "\xff\x35") && within < 16)
			return frameless_rule(target, 1 + (within >= 6));
		return frameless_rule(
			target, CODE_IS(offset - 5, "\x68") && within % 16 >= 5 &&
					(CODE_IS(offset, "\xe9") || CODE_IS(offset, "\xf2\xe9")));
	}
	return NULL;
}

/* What can be told of code without tables, from where it is and how it reads. */
static const struct unwind_rule *guess_rule(const struct unwind_table *table,
					    const struct unwind_target *target, uint64_t offset,
					    uint64_t address)
{
	/* The dynamic loader starts without tables, and calls twice within so many bytes. */
	enum { ENTRY_SIZE = 64 };

	if (table->file->header.e_entry && address - table->file->header.e_entry < ENTRY_SIZE &&
	    table->file->header.e_type == ET_DYN &&
	    !elf_file_section(table->file, ".interp", NULL) &&
	    starts_with(basename(table->file->path), "ld"))
		return &root_rule;
	if (target == &unwind_x86_64) {
		/* Before "push %rbp; mov %rsp, %rbp", between the two, or at "pop %rbp; ret". */
		if (CODE_IS(offset, "\x55\x48\x89\xe5") || CODE_IS(offset, "\xf3\x0f\x1e\xfa") ||
		    CODE_IS(offset - 1, "\x5d\xc3") || CODE_IS(offset - 1, "\xc9\xc3"))
			return frameless_rule(target, 0);
		if (CODE_IS(offset - 1, "\x55\x48\x89\xe5"))
			return frameless_rule(target, 1);
	}
	return frame_pointer_rule(target);
}

static const struct unwind_rule *find_rule(struct unwind_table *table,
					   const struct unwind_target *target, uint64_t offset)
{
	uint64_t address;

	if (table->file->header.e_machine != target->machine ||
	    !elf_file_address(table->file, offset, &address))
		return &missing_rule;
	const struct unwind_rule *rule = rule_from(table, target, table->eh_frame, address)
						 ?: stub_rule(table, target, offset);

	if (!rule && table->open_debug_frame)
		table->debug_frame = dwarf_getcfi(TAKE(table->open_debug_frame)(table->context));
	return rule ?: rule_from(table, target, table->debug_frame, address)
		    ?: guess_rule(table, target, offset, address);
}

const struct unwind_rule *unwind_table_rule(struct unwind_table *table,
					    const struct unwind_target *target, uint64_t offset)
{
	const struct unwind_rule *rule = map_get_pointer(&table->rules, offset, target->machine);

	if (!rule) {
		rule = find_rule(table, target, offset);
		map_put_pointer(&table->rules, offset, target->machine, rule);
	}
	return rule;
}
