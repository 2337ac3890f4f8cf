#include "resolve/unwind/table.h"

#include <dwarf.h>

#include "base/arena.h"
#include "base/map.h"
#include "resolve/unwind/code.h"

static const struct unwind_rule root_rule = { .kind = RULE_ROOT };

struct unwind_table {
	const struct elf_file *file;
	Dwarf_CFI *eh_frame, *debug_frame;
	debug_frame_opener *open_debug_frame; /* NULL once it has been called */
	void *context;
	struct map rules; /* by offset and machine */
	struct arena storage;
};

struct unwind_table *unwind_table_create(const struct elf_file *file, debug_frame_opener *open,
					 void *context)
{
	struct unwind_table *table = xcalloc(1, sizeof(*table));

	*table = (struct unwind_table){ .file = file,
					.eh_frame = dwarf_getcfi_elf(file->elf),
					.open_debug_frame = open,
					.context = context };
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

/* False if the row is of no use. */
static bool compact_row(struct unwind_table *table, const struct unwind_target *target,
			Dwarf_Frame *row, struct unwind_rule *rule)
{
	struct unwind_value saved[UNWIND_REGISTERS];
	Dwarf_Op storage[3], *ops;
	bool is_signal = false;
	size_t count;

	if (dwarf_frame_info(row, NULL, NULL, &is_signal) != target->return_address ||
	    dwarf_frame_cfa(row, &ops, &count) || !count)
		return false;
	*rule = (struct unwind_rule){ .kind = is_signal ? RULE_SIGNAL : RULE_STEP };
	if (count == 1 && ops[0].atom == DW_OP_bregx && ops[0].number < UNWIND_REGISTERS &&
	    fits_offset(ops[0].number2))
		rule->cfa = (struct unwind_value){ .offset = (int32_t)ops[0].number2,
						   .target = ops[0].number };
	else
		keep_expression(table, ops, count, &rule->cfa);
	for (uint8_t number = 0; number < target->register_count; number++) {
		if (dwarf_frame_register(row, number, storage, &ops, &count))
			return false;
		if (number == target->return_address && !count && ops) {
			*rule = root_rule;
			return true;
		}
		/* "Undefined" counts as unchanged, since libdw says it of an untouched rbx. */
		if (!count)
			continue;
		struct unwind_value value = compact_register(table, number, ops, count);

		if (number != target->sp || value.is_loaded || value.operations || value.offset)
			saved[rule->saved_count++] = value;
	}
	rule->saved =
		arena_copy(&table->storage, bytes_of(saved, rule->saved_count * sizeof(*saved)));
	return true;
}

/* The instruction that a rule is wanted for. */
struct place {
	const struct unwind_target *target;
	struct code code;
	uint64_t address; /* as it was linked */
};

/* A row of the CFI that counts the CFA from the stack pointer. */
struct sp_row {
	Dwarf_Addr start, end;
	uint64_t distance; /* of the CFA */
};

static bool find_sp_row(const struct unwind_target *target, Dwarf_CFI *cfi, uint64_t address,
			struct sp_row *out)
{
	AUTO_FREE Dwarf_Frame *row = NULL;
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_cfi_addrframe(cfi, address, &row) || dwarf_frame_cfa(row, &ops, &count) ||
	    count != 1 || ops[0].atom != DW_OP_bregx || ops[0].number != target->sp)
		return false;
	out->distance = ops[0].number2;
	return dwarf_frame_info(row, &out->start, &out->end, NULL) >= 0 && out->end > address;
}

/*
 * Whether the function has loaded the stack pointer on its way to this place, while its CFI goes on
 * counting from the old value. Go does so to run on its system stack. The word where the return
 * address should be is then often a stale return address, which no later check could tell apart.
 */
static bool has_changed_stacks(const struct place *place, Dwarf_CFI *cfi)
{
	size_t back = code_distance_to_sp_load(place->code);
	uint64_t after_load = place->address - back;
	struct sp_row row;

	if (back == SIZE_MAX || !find_sp_row(place->target, cfi, after_load - 1, &row) ||
	    row.end == after_load) /* a new row begins, so the CFI accounts for the load */
		return false;
	struct code row_code = place->code;

	row_code.offset -= place->address - row.start;
	if (!code_ends_in_sp_load(row_code, after_load - row.start))
		return false;
	/* A row without a frame is the start of another function. */
	while (row.end <= place->address)
		if (!find_sp_row(place->target, cfi, row.end, &row) ||
		    row.distance == place->target->entry_cfa)
			return false;
	return true;
}

static bool rule_from_cfi(struct unwind_table *table, const struct place *place, Dwarf_CFI *cfi,
			  struct unwind_rule *rule)
{
	AUTO_FREE Dwarf_Frame *row = NULL;

	if (!cfi || dwarf_cfi_addrframe(cfi, place->address, &row) ||
	    !compact_row(table, place->target, row, rule))
		return false;
	if (rule->kind == RULE_STEP && !rule->cfa.operations &&
	    rule->cfa.target == place->target->sp && has_changed_stacks(place, cfi))
		rule->kind = RULE_OTHER_STACK;
	uint32_t locals;
	Dwarf_Addr start;

	/* Those who make their own coroutines have them return to the start of a function. */
	rule->can_end_coroutine = dwarf_frame_info(row, &start, NULL, NULL) >= 0 &&
				  start == place->address &&
				  rule->cfa.target == place->target->sp &&
				  rule->cfa.offset == place->target->entry_cfa;

	if (rule->kind == RULE_STEP && !rule->cfa.operations &&
	    rule->cfa.target == place->target->fp && code_find_size_of_locals(place->code, &locals))
		rule->frame_size = locals + rule->saved_count * sizeof(uint64_t);
	return true;
}

/* lld and mold write no CFI for their PLT stubs, which push up to two words to bind lazily. */
static const struct unwind_rule *stub_rule(const struct elf_file *file, const struct place *place)
{
	GElf_Shdr header;

	for (size_t i = 0; elf_plt_sections[i]; i++)
		if (elf_file_section(file, elf_plt_sections[i], &header) &&
		    place->code.offset - header.sh_offset < header.sh_size)
			return frameless_rule(
				place->target,
				code_pushed_in_plt(place->code,
						   place->code.offset - header.sh_offset, !i));
	return NULL;
}

/* The dynamic loader's entry point has no CFI, and makes two calls in its first bytes. */
static bool is_loader_entry(const struct elf_file *file, uint64_t address)
{
	enum { ENTRY_SIZE = 64 };

	return file->header.e_entry && address - file->header.e_entry < ENTRY_SIZE &&
	       file->header.e_type == ET_DYN && !elf_file_section(file, ".interp", NULL) &&
	       starts_with(basename(file->path), "ld");
}

static struct unwind_rule find_rule(struct unwind_table *table, const struct place *place)
{
	struct unwind_rule rule;
	unsigned pushed;

	if (rule_from_cfi(table, place, table->eh_frame, &rule))
		return rule;
	const struct unwind_rule *stub = stub_rule(table->file, place);

	if (stub)
		return *stub;
	if (table->open_debug_frame)
		table->debug_frame = dwarf_getcfi(TAKE(table->open_debug_frame)(table->context));
	if (rule_from_cfi(table, place, table->debug_frame, &rule))
		return rule;
	if (is_loader_entry(table->file, place->address))
		return root_rule;
	return code_is_outside_frame(place->code, &pushed) ? *frameless_rule(place->target, pushed)
							   : *frame_pointer_rule(place->target);
}

static const struct unwind_rule *make_rule(struct unwind_table *table,
					   const struct unwind_target *target, uint64_t offset)
{
	struct place place = {
		.target = target,
		.code = { .machine = target->machine,
			  .file = elf_file_bytes(table->file),
			  .offset = offset },
	};

	if (table->file->header.e_machine != target->machine ||
	    !elf_file_address(table->file, offset, &place.address))
		return &missing_rule;
	/* Callers are looked up one byte early, which the CFI of newer kernels does not allow for.
	 */
	if (code_precedes_i386_sigreturn(place.code)) {
		place.code.offset++;
		place.address++;
	}
	struct unwind_rule rule = find_rule(table, &place);

	/* A root and a signal frame are returned to without having called anything. */
	rule.is_not_a_call =
		rule.kind != RULE_ROOT && rule.kind != RULE_SIGNAL && !code_ends_call(place.code);
	rule.can_end_coroutine |= code_starts_coroutine_exit(place.code);
	rule.starts_function = code_starts_function(place.code);
	return arena_copy(&table->storage, bytes_of(&rule, sizeof(rule)));
}

const struct unwind_rule *unwind_table_rule(struct unwind_table *table,
					    const struct unwind_target *target, uint64_t offset)
{
	const struct unwind_rule *rule = map_get_pointer(&table->rules, offset, target->machine);

	if (!rule) {
		rule = make_rule(table, target, offset);
		map_put_pointer(&table->rules, offset, target->machine, rule);
	}
	return rule;
}
