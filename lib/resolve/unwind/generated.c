#include "resolve/unwind/generated.h"

#include "resolve/unwind/table.h"
#include "symtab/code_details.h"

enum { STORED_MAX = 1 << 16 }; /* A compiler's frames have far fewer shapes. */

static bool is_python_stub(const struct code_name *name)
{
	return starts_with(name->name, "py::");
}

bool generated_name_has_rules(const struct code_name *name)
{
	return is_python_stub(name) || code_details_eh_frame(name->details).size;
}

/* An expression would point into the name, which does not last as long as a rule. */
static bool has_expressions(const struct cfi_frame *frame)
{
	for (uint64_t left = frame->saved; left; left &= left - 1)
		if (frame->registers[__builtin_ctzll(left)].operations)
			return true;
	return frame->cfa.operations;
}

static const struct unwind_rule *rule_from_cfi(struct strings *storage,
					       const struct unwind_target *target,
					       const struct code_name *name, uint64_t address)
{
	struct bytes eh_frame = code_details_eh_frame(name->details);
	struct cfi_row row;

	if (!eh_frame.size || target->abi != PERF_SAMPLE_REGS_ABI_64 ||
	    storage->list.count >= STORED_MAX)
		return NULL;
	struct cfi *cfi =
		cfi_from_memory(eh_frame, name->start + ALIGN_UP(name->end - name->start, 8));
	/* CFI that does not start with the code was meant to lie elsewhere, and cannot be used. */
	bool is_found = cfi_function_start(cfi, address) == name->start &&
			cfi_find_row(cfi, address, &row) &&
			row.return_address == target->return_address &&
			!has_expressions(&row.frame);

	cfi_destroy(cfi);
	return is_found ? unwind_rule_of_row(storage, target, &row) : NULL;
}

const struct unwind_rule *generated_rule(struct strings *storage,
					 const struct unwind_target *target,
					 const struct code_name *name, uint64_t address)
{
	const struct unwind_rule *usual = frame_pointer_rule(target);
	const struct unwind_rule *rule =
		name && is_python_stub(name)
			? python_stub_rule(target, name->end - name->start, address - name->start)
			: usual;

	return name && rule == usual ? rule_from_cfi(storage, target, name, address) ?: usual
				     : rule;
}
