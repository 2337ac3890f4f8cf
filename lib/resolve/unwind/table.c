#include "resolve/unwind/table.h"

#include "resolve/unwind/code.h"

static const struct unwind_rule root_rule = { .kind = RULE_ROOT };

struct unwind_table {
	const struct elf_file *file;
	struct bytes bytes; /* of the file */
	struct cfi *eh_frame, *debug_frame;
	debug_frame_opener *open_debug_frame; /* NULL once it has been called */
	void *context;
	/* The bytes of rules and of their lists of registers. A few thousand serve any binary. */
	struct strings distinct;
};

struct unwind_table *unwind_table_create(const struct elf_file *file, debug_frame_opener *open,
					 void *context)
{
	struct unwind_table *table = xcalloc(1, sizeof(*table));

	*table = (struct unwind_table){ .file = file,
					.bytes = elf_file_bytes(file),
					.eh_frame = cfi_from_eh_frame(file),
					.open_debug_frame = open,
					.context = context };
	return table;
}

void unwind_table_destroy(struct unwind_table *table)
{
	if (!table)
		return;
	cfi_destroy(table->eh_frame);
	cfi_destroy(table->debug_frame);
	strings_release(&table->distinct);
	free(table);
}

uint64_t unwind_table_function_start(const struct unwind_table *table, uint64_t address)
{
	return cfi_function_start(table->eh_frame, address);
}

uint64_t unwind_table_next_function(const struct unwind_table *table, uint64_t address)
{
	return table ? cfi_next_function(table->eh_frame, address) : UINT64_MAX;
}

static const void *keep_once(struct strings *storage, const void *data, size_t size)
{
	return strings_bytes(storage, strings_add(storage, bytes_of(data, size))).data;
}

static struct unwind_rule compact_row(struct strings *storage, const struct unwind_target *target,
				      const struct cfi_row *row)
{
	struct unwind_rule rule = { .kind = row->is_signal ? RULE_SIGNAL : RULE_STEP,
				    .cfa = row->frame.cfa };
	struct unwind_value saved[UNWIND_REGISTERS];

	if (row->frame.undefined >> target->return_address & 1)
		return root_rule;
	for (uint64_t left = row->frame.saved % (1ULL << target->register_count); left;
	     left &= left - 1)
		saved[rule.saved_count++] = row->frame.registers[__builtin_ctzll(left)];
	rule.saved = keep_once(storage, saved, rule.saved_count * sizeof(*saved));
	return rule;
}

const struct unwind_rule *unwind_rule_of_row(struct strings *storage,
					     const struct unwind_target *target,
					     const struct cfi_row *row)
{
	struct unwind_rule rule = compact_row(storage, target, row);

	return keep_once(storage, &rule, sizeof(rule));
}

/* The instruction that a rule is wanted for. */
struct place {
	const struct unwind_target *target;
	struct code code;
	uint64_t address; /* as it was linked */
};

static bool counts_from(const struct unwind_value *cfa, uint8_t base)
{
	return !cfa->operations && cfa->target == base;
}

static bool find_sp_row(const struct unwind_target *target, const struct cfi *cfi, uint64_t address,
			struct cfi_row *row)
{
	return cfi_find_row(cfi, address, row) && counts_from(&row->frame.cfa, target->sp);
}

/*
 * Whether the function has loaded the stack pointer on its way to this place, while its CFI goes on
 * counting from the old value. Go does so to run on its system stack. The word where the return
 * address should be is then often a stale return address, which no later check could tell apart.
 */
static bool has_changed_stacks(const struct place *place, const struct cfi *cfi)
{
	size_t back = code_distance_to_sp_load(place->code);
	uint64_t after_load = place->address - back;
	struct cfi_row row;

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
		    row.frame.cfa.offset == place->target->entry_cfa)
			return false;
	return true;
}

static bool rule_from_cfi(struct strings *storage, const struct place *place, const struct cfi *cfi,
			  struct unwind_rule *rule)
{
	const struct unwind_target *target = place->target;
	struct cfi_row row;
	uint32_t locals;

	if (!cfi || !cfi_find_row(cfi, place->address, &row) ||
	    row.return_address != target->return_address)
		return false;
	*rule = compact_row(storage, target, &row);
	if (rule->kind == RULE_STEP && counts_from(&rule->cfa, target->sp) &&
	    has_changed_stacks(place, cfi))
		rule->kind = RULE_OTHER_STACK;
	/* Those who make their own coroutines have them return to the start of a function. */
	rule->can_end_coroutine = row.start == place->address &&
				  counts_from(&rule->cfa, target->sp) &&
				  rule->cfa.offset == target->entry_cfa;
	if (rule->kind == RULE_STEP && counts_from(&rule->cfa, target->fp) &&
	    code_find_size_of_locals(place->code, &locals))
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

	if (rule_from_cfi(&table->distinct, place, table->eh_frame, &rule))
		return rule;
	const struct unwind_rule *stub = stub_rule(table->file, place);

	if (stub)
		return *stub;
	if (table->open_debug_frame)
		table->debug_frame = TAKE(table->open_debug_frame)(table->context);
	if (rule_from_cfi(&table->distinct, place, table->debug_frame, &rule))
		return rule;
	if (is_loader_entry(table->file, place->address))
		return root_rule;
	return code_is_outside_frame(place->code, &pushed) ? *frameless_rule(place->target, pushed)
							   : *frame_pointer_rule(place->target);
}

static bool find_place(const struct unwind_table *table, const struct unwind_target *target,
		       uint64_t offset, struct place *place)
{
	*place = (struct place){
		.target = target,
		.code = { .machine = target->machine, .file = table->bytes, .offset = offset },
	};
	if (table->file->header.e_machine != target->machine ||
	    !elf_file_address(table->file, offset, &place->address))
		return false;
	/* Callers are looked up one byte early, which newer kernels' CFI does not allow for. */
	if (code_precedes_i386_sigreturn(place->code)) {
		place->code.offset++;
		place->address++;
	}
	code_prefetch(place->code);
	return true;
}

/* Adds what the machine code tells, and keeps the result. */
static const struct unwind_rule *finish_rule(struct strings *storage, const struct place *place,
					     struct unwind_rule rule)
{
	/* A root and a signal frame are returned to without having called anything. */
	rule.is_not_a_call =
		rule.kind != RULE_ROOT && rule.kind != RULE_SIGNAL && !code_ends_call(place->code);
	rule.can_end_coroutine |= code_starts_coroutine_exit(place->code);
	rule.starts_function = code_starts_function(place->code);
	rule.pushed_size = unwind_pushed_size(place->target, &rule);
	return keep_once(storage, &rule, sizeof(rule));
}

const struct unwind_rule *unwind_table_rule(struct unwind_table *table,
					    const struct unwind_target *target, uint64_t offset)
{
	struct place place;

	return find_place(table, target, offset, &place)
		       ? finish_rule(&table->distinct, &place, find_rule(table, &place))
		       : &missing_rule;
}

const struct unwind_rule *unwind_table_eh_frame_rule(const struct unwind_table *table,
						     struct strings *storage,
						     const struct unwind_target *target,
						     uint64_t offset)
{
	struct place place;
	struct unwind_rule rule;

	return find_place(table, target, offset, &place) &&
			       rule_from_cfi(storage, &place, table->eh_frame, &rule)
		       ? finish_rule(storage, &place, rule)
		       : NULL;
}
