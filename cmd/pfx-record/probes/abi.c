#include "abi.h"

/* How many arguments an entry has as fields when their number is unknown. */
enum { USUAL_ARGUMENTS = 6 };

static const char *const x86_registers[] = { "di", "si", "dx", "cx", "r8", "r9" };
static const char *const go_x86_registers[GO_X86_REGISTERS] = { "ax", "bx", "cx",  "di", "si",
								"r8", "r9", "r10", "r11" };

static const char *word_type(const struct callee *callee)
{
	return callee->machine == EM_386 ? "s32" : "s64";
}

static void add_32_bit_argument(const struct prototype *prototype, unsigned index, const char *name,
				const char *type, probe_fields *fields)
{
	const struct prototype_argument *argument = &prototype->arguments[index];
	unsigned offset = 4 * index;

	if (index < prototype->count) {
		offset = argument->stack_offset;
	} else if (prototype->count) { /* the words that follow the last known argument */
		const struct prototype_argument *last = &prototype->arguments[prototype->count - 1];
		unsigned size = last->in_register ? 0 : ends_with(last->type, "64") ? 8 : 4;

		offset = last->stack_offset / 4 * 4 + size + 4 * (index - prototype->count);
	}
	if (index < prototype->count && argument->in_register)
		fields_add(fields, name, type, "%%%s", argument->in_register);
	else
		fields_add(fields, name, type, "+%u(%%sp)", 4 + offset);
}

static void add_argument(const struct callee *callee, unsigned index, probe_fields *fields)
{
	enum { ARM64_REGISTERS = 8 };
	const struct prototype *prototype = &callee->prototype;
	const char *type =
		index < prototype->count ? prototype->arguments[index].type : word_type(callee);
	AUTO_FREE char *name = xasprintf("arg%u", index + 1);

	if (callee->machine == EM_386)
		add_32_bit_argument(prototype, index, name, type, fields);
	else if (callee->machine == EM_AARCH64 && (index < ARM64_REGISTERS || callee->is_go))
		fields_add(fields, name, type, "%%x%u", index);
	else if (callee->machine == EM_AARCH64)
		fields_add(fields, name, type, "+%u(%%sp)", 8 * (index - ARM64_REGISTERS));
	else if (callee->is_go && index < GO_X86_REGISTERS)
		fields_add(fields, name, type, "%%%s", go_x86_registers[index]);
	else if (index < COUNT_OF(x86_registers))
		fields_add(fields, name, type, "%%%s", x86_registers[index]);
	else if (!callee->is_go)
		fields_add(fields, name, type, "+%zu(%%sp)",
			   8 + 8 * (index - COUNT_OF(x86_registers)));
}

void abi_add_entry_fields(const struct callee *callee, const struct probe_request *request,
			  probe_fields *fields)
{
	const struct prototype *prototype = &callee->prototype;
	unsigned count = prototype->has_all_arguments && !callee->is_one_of_many
				 ? prototype->count
				 : MAX(prototype->count, USUAL_ARGUMENTS);

	for (unsigned i = 0; i < ARGUMENTS_MAX; i++)
		if (i < count || request->types[i + 1])
			add_argument(callee, i, fields);
}

void abi_add_return_fields(const struct callee *callee, const struct probe_request *request,
			   probe_fields *fields)
{
	const char *type = callee->prototype.result ?: word_type(callee);

	/* 32-bit Go leaves its results on the stack. */
	if ((callee->is_go && callee->machine == EM_386) ||
	    (callee->prototype.has_no_result && !callee->is_one_of_many && !request->types[0]))
		return;
	if (callee->machine == EM_386 && ends_with(type, "64")) {
		fields_add(fields, "retval", "u32", "%%ax");
		fields_add(fields, "retval_high", integer_type(4, type[0] == 's'), "%%dx");
	} else {
		fields_add(fields, "retval", type, callee->machine == EM_AARCH64 ? "%%x0" : "%%ax");
	}
}

/*
 * A goroutine changes threads, and its stack moves. Its g structure stays, and the second word of
 * that is the top of the stack, from which each frame keeps its distance.
 */
void abi_add_call_fields(const struct callee *callee, probe_fields *fields)
{
	const char *g = callee->machine == EM_AARCH64 ? "%x28" : "%r14";

	fields_add(fields, CALL_FIELD_PREFIX "sp", callee->machine == EM_386 ? "x32" : "x64",
		   "%%sp");
	if (!callee->is_go || callee->machine == EM_386)
		return;
	fields_add(fields, CALL_FIELD_PREFIX "g", "x64", "%s", g);
	fields_add(fields, CALL_FIELD_PREFIX "top", "x64", "+8(%s)", g);
}
